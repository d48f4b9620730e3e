package io.gradring.cli.pipeline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.cli.Flags;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.feature.RFormula;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** train --pipeline and predict, in this JVM. */
@Tag("slow")
class PipelinesIT {
  private static final List<Row> ROWS = Customers.rows(300, 1);

  @TempDir Path folder;

  @Test
  void everyFormOfATableGivesOnePipelineWhichPlainSparkAppliesAsPredictDoes() throws IOException {
    try (SparkSession spark = Sessions.start(Sessions.local(3))) {
      for (String format : List.of("parquet", "orc")) {
        spark.createDataFrame(ROWS, Customers.SCHEMA).write().format(format).save(path(format));
      }
    }
    write("csv", Customers.csv(ROWS));
    write(
        "excel",
        "\uFEFFCustomers of 2024;;;;;\r\n;;;;;\r\n"
            + Customers.csv(
                ROWS,
                ";",
                "\r\n;;;;;\r\n",
                cell ->
                    cell == null
                        ? "#N/A"
                        : cell instanceof Double
                            ? cell.toString().replace('.', ',')
                            : List.of("Good", "Bad").contains(cell)
                                ? cell.toString()
                                : cell.toString().toUpperCase(Locale.ROOT)));

    JsonNode result = train("parquet").json();
    assertThat(result.get("features").asInt())
        .as("2 numbers, and all but one of 5 and of 2 categories")
        .isEqualTo(7);
    assertThat(result.get("warnings").toString()).contains("one value: 'country'");
    train("orc").output();
    train("csv").output();
    assertThat(train("excel").err()).contains("'#N/A;", "--comments no");
    assertThat(train("excel", "--comments=no").err()).contains("--skip-lines");
    assertThat(train("excel", "--comments=no", "--skip-lines=1").err()).contains("--decimal-comma");
    train("excel", "--comments=no", "--skip-lines=1", "--decimal-comma").output();

    write("new", Customers.csv(Customers.rows(40, 2)).replace("Köln", "Rome"));
    assertThat(predict("excel", "new", "out.parquet").json().at("/unseen/0/example").asText())
        .isEqualTo("rome");
    List<String> plain =
        Command.run(
                Command.java(
                    Project.sparkJars() + File.pathSeparator + Project.testClasses(),
                    PlainSparkPipeline.class.getName(),
                    path("excel.pipeline"),
                    path("new")),
                Map.of())
            .output()
            .lines()
            .toList();

    try (SparkSession spark = Sessions.start(Sessions.local(2))) {
      assertThat(
              spark
                  .read()
                  .parquet(path("out.parquet"))
                  .select("prediction", "probability")
                  .collectAsList())
          .extracting(row -> row.get(0) + " " + row.get(1))
          .isEqualTo(plain);
      assertThat(plain)
          .hasSize(40)
          .extracting(line -> line.split(" ", 2)[0])
          .containsOnly("Good", "Bad");

      Dataset<Row> table = spark.read().parquet(path("parquet"));
      Dataset<Row> scored =
          PipelineModel.load(path("parquet.pipeline"))
              .transform(table)
              .selectExpr(
                  "*", "double(risk = 'Good') label", "double(prediction = 'Good') predicted")
              .cache();
      for (String other : List.of("orc", "csv", "excel")) {
        assertThat(probabilities(PipelineModel.load(path(other + ".pipeline")).transform(table)))
            .as(other)
            .containsExactly(probabilities(scored), within(1e-12));
      }
      assertThat(probabilities(scored))
          .containsExactly(probabilities(byMllib(scored)), within(1e-4));
      assertThat(result.get("trainingAuc").asDouble())
          .isCloseTo(
              new BinaryClassificationEvaluator()
                  .setRawPredictionCol("probability")
                  .setNumBins(0)
                  .evaluate(scored),
              within(1e-12));
      var evaluator = new MulticlassClassificationEvaluator().setPredictionCol("predicted");
      assertThat(result.get("trainingAccuracy").asDouble())
          .isCloseTo(evaluator.setMetricName("accuracy").evaluate(scored), within(1e-12));
      assertThat(result.get("trainingLoss").asDouble())
          .isCloseTo(evaluator.setMetricName("logLoss").evaluate(scored), within(1e-12));
    }
  }

  /** The same model from R's formula, which encodes the columns in its own way. */
  private static Dataset<Row> byMllib(Dataset<Row> table) {
    double meanAge =
        ROWS.stream()
            .filter(row -> !row.isNullAt(0))
            .mapToInt(row -> row.getInt(0))
            .average()
            .orElseThrow();
    Dataset<Row> filled =
        table.selectExpr(
            "double(nvl(age, " + meanAge + "d)) age",
            "income",
            "nvl(city, 'none') city",
            "string(`owns home`) home",
            "label");
    return new Pipeline()
        .setStages(
            new PipelineStage[] {
              new RFormula().setFormula("label ~ ."), new LogisticRegression().setTol(1e-10)
            })
        .fit(filled)
        .transform(filled);
  }

  @Test
  void aCsvResultKeepsTheRowsInOrderAndTextAsText() throws IOException {
    write(
        "odd",
        "it's `a`.b,kind; --,=label\n-1,x,=1+1\n-2,x,=1+1\n-3,y,=1+1\n1,x,+ok\n2,y,+ok\n3,x,+ok\n");
    train("odd", "--separator=,", "--penalty=0.1").output();
    write("new", "note\tKIND; --\tit's `a`.b\n@SUM(A1)\tx\t-5\n\"-2+3,\"\"q\"\"\"\tz\t5\n\tx\t5\n");

    Command run = predict("odd", "new", "out.csv", "--separator=tab");
    assertThat(run.json().get("unseen").toString())
        .isEqualTo("[{\"column\":\"kind; --\",\"rows\":1,\"example\":\"z\",\"treatedAs\":\"x\"}]");
    List<String> lines = Files.readAllLines(folder.resolve("out.csv"));
    assertThat(lines).hasSize(4);
    assertThat(lines.get(0))
        .isEqualTo("note\t\"KIND; --\"\tit's `a`.b\tprediction\tprobability_+ok\tprobability_=1+1");
    assertThat(lines.get(1)).startsWith("'@SUM(A1)\tx\t-5\t'=1+1\t0.");
    assertThat(lines.get(2))
        .startsWith("\"'-2+3,\"\"q\"\"\"\tz\t5\t'+ok\t0.")
        .endsWith(lines.get(3).substring("\tx".length()));

    assertThat(predict("odd", "new", "out.csv").err()).contains("exists already");
    assertThat(predict("odd", "out.csv", "again.csv", "--separator=tab").err())
        .contains("has a column 'prediction' already");
    assertThat(predict("odd", write("short", "a,b\n1,2\n"), "short.csv").err())
        .contains("needs one column named");
    assertThat(predict("absent", "new", "absent.csv").err()).contains("does not exist");
    assertThat(train(write("reserved", "${env:HOME},y\n1,a\n2,b\n")).err())
        .contains("cannot take the column");
  }

  @Test
  void aModelThatLearnedNothingSaysSo() throws IOException {
    write(
        "rare",
        IntStream.range(0, 200)
            .mapToObj(i -> i % 7 + "," + (i % 20 == 0 ? "bad" : "good") + "\n")
            .collect(Collectors.joining("", "x,y\n", "")));
    Command run = run("train", "--model=logistic", "--data=" + path("rare"));

    assertThat(run.json().get("trainingAccuracyBaseline").asDouble()).isEqualTo(0.95);
    assertThat(run.json().get("trainingLossBaseline").asDouble())
        .isCloseTo(-0.95 * Math.log(0.95) - 0.05 * Math.log(0.05), within(1e-12));
    assertThat(run.err()).contains("Warning: The model predicts 'good' for every row");
    write("typo", "x,y\n1,bad\n2,good\n3,good.\n");
    assertThat(run("train", "--model=logistic", "--data=" + path("typo")).err())
        .contains("'good' and 'good.' count as two classes");
  }

  @Test
  void theOtherModelsTakeAPipelineToo() throws IOException {
    // A Poisson model of one text column predicts each category's mean.
    write("counts", "shop,visits\n7,1\n7,3\n9,10\n9,14\n");
    JsonNode glm = fit("glm", "counts", "--family=poisson", "--text=shop").json();
    assertThat(glm.get("trainingRmse").asDouble()).isCloseTo(Math.sqrt(2.5), within(1e-6));
    assertThat(glm.get("trainingRmseBaseline").asDouble())
        .isCloseTo(Math.sqrt(27.5), within(1e-12));
    assertThat(lastColumn("counts")).containsExactly(new double[] {2, 2, 12, 12}, within(1e-6));

    // Scaled, these are (-1, -1) and (1, 1) times the root of 3/4.
    String points = "x,y\n0,10\n0,10\n4,50\n4,50\n";
    JsonNode clusters = fit("kmeans", write("clusters", points), "--seed=3").json();
    assertThat(clusters.get("trainingSquaredDistance").asDouble()).isCloseTo(0, within(1e-12));
    assertThat(clusters.get("trainingSquaredDistanceBaseline").asDouble())
        .isCloseTo(1.5, within(1e-12));
    assertThat(lastColumn("clusters")).isIn(new double[] {0, 0, 1, 1}, new double[] {1, 1, 0, 0});

    JsonNode pca = fit("pca", write("line", points), "--k=1").json();
    assertThat(pca.get("trainingExplainedVariance").asDouble()).isCloseTo(1, within(1e-12));
    assertThat(Math.abs(lastColumn("line")[0])).isCloseTo(Math.sqrt(1.5), within(1e-12));

    fit("svc", write("sparse", "-1 1:200\n+1 3:1\n-1 1:300\n+1 3:4\n")).output();
    assertThat(lastColumn("sparse")).containsExactly(-1, 1, -1, 1);
  }

  @Test
  void treesLearnWhatNoLineCan() throws IOException {
    StringBuilder classes = new StringBuilder("shop,hour,busy\n");
    StringBuilder numbers = new StringBuilder("hour,guests\n");
    for (int row = 0; row < 240; row++) {
      boolean day = row % 24 >= 9 && row % 24 < 17;
      boolean north = row / 24 % 2 == 0;
      classes.append(
          "%s,%d,%d\n".formatted(north ? "north" : "south", row % 24, day && north ? 1 : 0));
      numbers.append("%d,%s\n".formatted(row % 24, day ? 7.5 : 0.5));
    }
    JsonNode boosting = fit("boosting", write("shops", classes.toString()), "--trees=3").json();
    assertThat(boosting.get("trees").asInt()).isEqualTo(3);
    assertThat(boosting.get("trainingAccuracy").asDouble()).isEqualTo(1);
    assertThat(Arrays.stream(lastColumn("shops")).filter(busy -> busy > 0.5)).hasSize(40);

    JsonNode tree =
        fit("tree", write("guests", numbers.toString()), "--regression", "--depth=2").json();
    assertThat(tree.get("trainingRmse").asDouble()).isZero();
    assertThat(Arrays.stream(lastColumn("guests")).sum()).isEqualTo(80 * 7.5 + 160 * 0.5);
  }

  @Test
  void oneSplitDividesMoreCategoriesThanTheDefaultBins() throws IOException {
    StringBuilder alone = new StringBuilder("town,busy\n");
    StringBuilder beside = new StringBuilder("street,town,busy\n");
    for (int row = 0; row < 600; row++) {
      String fields = "t%d,%d\n".formatted(row % 40, row % 40 % 3 == 0 ? 1 : 0);
      alone.append(fields);
      beside.append("s%d,%s".formatted(row / 2, fields));
    }

    JsonNode towns = fit("tree", write("towns", alone.toString()), "--depth=1").json();
    JsonNode streets = fit("tree", write("streets", beside.toString()), "--depth=1").json();

    assertThat(towns.get("features").asInt()).isEqualTo(1);
    assertThat(streets.get("features").asInt()).isEqualTo(301);
    for (String table : List.of("towns", "streets")) {
      double[] busy = lastColumn(table);
      assertThat(busy).hasSize(600);
      for (int row = 0; row < busy.length; row++) {
        assertThat(busy[row]).isEqualTo(row % 40 % 3 == 0 ? 1 : 0);
      }
    }
  }

  @Test
  void aPipelinesFitResumesFromItsCheckpoint() throws IOException {
    write("first", Customers.csv(ROWS));
    write("again", Customers.csv(ROWS));
    String checkpoint = "--checkpoint=" + path("checkpoints");
    String test =
        "--test-data="
            + path(write("test", Customers.csv(Customers.rows(40, 2)).replace("Lyon", "Rome")));

    JsonNode first = fit("mlp", "first", "--epochs=3", checkpoint, test).json();
    JsonNode again = fit("mlp", "again", "--epochs=3", checkpoint, test).json();

    assertThat(again.get("resumedAtStep").asInt()).isEqualTo(3);
    assertThat(again.get("testLoss")).isEqualTo(first.get("testLoss"));
    assertThat(first.get("warnings").toString()).contains("'rome'");
  }

  private static double[] probabilities(Dataset<Row> scored) {
    return scored.select("probability").collectAsList().stream()
        .mapToDouble(row -> row.<Vector>getAs(0).apply(1))
        .toArray();
  }

  @Test
  void aColumnOfTicksIsAFeature() throws IOException {
    write("ticks", "size,paid,label\n" + "1,1,a\n2,,b\n2,1,a\n1,1,a\n1,,b\n2,1,a\n".repeat(5));
    assertThat(fit("logistic", "ticks").json().get("trainingAccuracy").asDouble()).isEqualTo(1);
    write("new", "size,paid\n1,1\n1,\n1,0\n");
    predict("ticks", "new", "out.csv").output();
    assertThat(Files.readAllLines(folder.resolve("out.csv")).stream().skip(1))
        .extracting(line -> line.split(",", -1)[2])
        .containsExactly("a", "b", "b");
  }

  @Test
  void aRowMayStartWithAHashInAWholeFileAndInASplit() throws IOException {
    write("flats", "flat,size,label\n" + "ground,1,a\ntop,5,b\n".repeat(5));
    fit("logistic", "flats").output();
    write("new", "# flats, 2024\nflat,size\nground,1\n# 2 upstairs,5\n# a note\ntop,5\n");
    for (String small : List.of("0", "4m")) {
      String reader = "--conf=spark.sql.files.openCostInBytes=" + small;
      predict("flats", "new", small + ".csv", reader).output();
      assertThat(Files.readAllLines(folder.resolve(small + ".csv")))
          .extracting(line -> line.split(",", -1)[0].replace("\"", ""))
          .containsExactly("flat", "ground", "# 2 upstairs", "top");
    }
  }

  @Test
  void aPipelineRemembersThatIndicesCountFromZero() throws IOException {
    write("zero", "1 0:1\n2 1:1\n3 2:1\n1 0:1\n".repeat(3));
    fit("linear", "zero", "--zero-based", "--no-intercept").output();
    write("new", "0 1:1\n0 2:1\n");
    predict("zero", "new", "as trained.csv").output();
    predict("zero", "new", "from one.csv", "--no-zero-based").output();
    assertThat(List.of("as trained.csv", "from one.csv"))
        .flatExtracting(name -> Files.readAllLines(folder.resolve(name)).subList(1, 3))
        .extracting(line -> Math.round(Double.parseDouble(line.replaceAll(".*,", ""))))
        .containsExactly(2L, 3L, 1L, 2L);
  }

  private double[] lastColumn(String data) throws IOException {
    predict(data, data, data + ".csv").output();
    return Files.readAllLines(folder.resolve(data + ".csv")).stream()
        .skip(1)
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(',') + 1)))
        .toArray();
  }

  private Command train(String data, String... flags) {
    return fit("logistic", data, ArrayUtils.add(flags, "--tolerance=1e-10"));
  }

  private Command fit(String model, String data, String... flags) {
    return run(
        ArrayUtils.insert(
            0,
            flags,
            "train",
            "--model=" + model,
            "--data=" + path(data),
            "--pipeline=" + path(data + ".pipeline")));
  }

  private Command predict(String trainedOn, String data, String out, String... flags) {
    return run(
        ArrayUtils.insert(
            0,
            flags,
            "predict",
            "--pipeline=" + path(trainedOn + ".pipeline"),
            "--data=" + path(data),
            "--out=" + path(out)));
  }

  private static Command run(String... arguments) {
    return Flags.execute(
        ArrayUtils.addAll(
            arguments,
            "--master=local[2]",
            "--conf=spark.gradring.backend=host",
            "--conf=spark.ui.enabled=false",
            "--json"));
  }

  private String write(String name, String text) throws IOException {
    Files.writeString(folder.resolve(name), text);
    return name;
  }

  private String path(String name) {
    return folder.resolve(name).toString();
  }
}
