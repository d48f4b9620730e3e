package io.gradring.cli.io;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.gradring.cli.Main;
import io.gradring.cli.io.TrainingData.Split;
import io.gradring.cli.io.table.ColumnRequest.Target;
import io.gradring.cli.io.table.DataFiles;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.option.RunOptions;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** CSV and LIBSVM files as people save them give the clean file's rows, or a message. */
@Tag("slow")
class DataFilesIT {
  private static final String CSV = "a,b,y\n1.5,0,1\n0,-2,0\n3,4,1\n";
  private static final String LIBSVM = "+1 1:1.5\n-1 2:-2\n1 1:3 2:4\n";

  /** As dealt to two workers. */
  private static final List<String> ROWS =
      List.of("1.0 [1.5, 0.0]", "1.0 [3.0, 4.0]", "0.0 [0.0, -2.0]");

  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Sessions.start(DataFiles.configure(Sessions.local(2)));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  static Stream<String> plainFiles() {
    return Stream.of(
        CSV,
        CSV.replace(',', ';').replace("\n", ";\r\n"),
        CSV.replace(',', '\t').replace('\n', '\r'),
        "\uFEFF" + CSV.substring(6).replace(",", " | ").strip(),
        "# made today, by hand\n\n" + CSV.replace("\n", "\n \n,,\n"),
        "\"a;\",\"b,c\",y\n"
            + "\"1.5\", \"0\" ,\"yes, \"\"sure\"\"\"\n"
            + "0,-2,no\n"
            + "3,4,\"yes, \"\"sure\"\"\"\n",
        "a,b,y\n1.5,0,\"yes,\r\n\r\nsure\"\n0,-2,no\n3,4,\"yes,\r\n\r\nsure\"\n",
        "Label,a,b\n10,1.5,0\n9,0,-2\n10.0,3,4e0\n",
        LIBSVM,
        "# title\r\n+1\tqid:7  1:1.5 # first\r\n\r\n-1 2:-2 \r\n1.0 2:4 1:3");
  }

  @ParameterizedTest
  @MethodSource("plainFiles")
  void readsWithNoFlag(String text) throws IOException {
    assertThat(rows(write("data", text))).isEqualTo(ROWS);
  }

  static Stream<Arguments> filesThatNeedAFlag() {
    return Stream.of(
        arguments(
            CSV.replace(',', ';').replace('.', ','),
            "line 2: column 1 (a) is '1,5'. Give --decimal-comma",
            "--decimal-comma"),
        arguments("1,5;0;1\n0;-2;0\n3;4;1", "--decimal-comma", "--decimal-comma"),
        arguments(CSV.replace(",", "  "), "--separator", "--separator=space"),
        arguments("sep=,\n" + CSV, "--skip-lines", "--skip-lines=1"),
        arguments(CSV.replace("a,b,y", "0,1,2"), "--header", "--header=yes"),
        arguments(CSV.replace("a,b", "400,410"), "--header", "--header=yes"),
        arguments(CSV + "#7,8,1", "--comments", "--comments=yes"),
        arguments(
            CSV + "7,,1\n7,8,NA\n7,8,",
            "line 5: column 2 (b) is missing (''). Fill it in, or give --drop-incomplete",
            "--drop-incomplete"),
        arguments(",a,b,y\n0,1.5,0,1\n1,0,-2,0\n2,3,4,1", "--ignore 1", "--ignore=1"),
        arguments(
            "y,a,b\nyes,1.5,0\nno,0,-2\nyes,3,4",
            "'yes', not a finite number. Give --label",
            "--label=y"),
        arguments("1 0:1.5\n0 1:-2\n1 0:3 1:4", "--zero-based", "--zero-based"));
  }

  @ParameterizedTest
  @MethodSource("filesThatNeedAFlag")
  void namesTheFlagThatGivesTheCleanRows(String text, String message, String remedy)
      throws IOException {
    Path file = write("data", text);
    assertRefused(file, message);
    assertThat(rows(file, remedy)).isEqualTo(ROWS);
  }

  static Stream<Arguments> brokenFiles() {
    return Stream.of(
        arguments("", "has no complete rows"),
        arguments("a,b,y\n", "has no complete rows"),
        arguments(CSV + "1,0", "line 5: there are 2 fields"),
        arguments(CSV + "1,5,0,1", "line 5: there are 4 fields"),
        arguments("a,b,y\n\"1,526.5\",0,1\n2,1,0\n", "a comma between thousands"),
        arguments("\"1,526.5\",1\n\"2,100.0\",0\n", "a comma between thousands"),
        arguments("a;b;y\n1,526.5;0;1\n2,100.25;1;0\n", "a comma between thousands"),
        arguments(CSV + "1,526.5,0,1", "a comma between thousands"),
        arguments(CSV + "1'526.5,0,1", "an apostrophe between thousands"),
        arguments(CSV + "12%,0,1", "the sign %"),
        arguments(CSV + "(0.5),0,1", "as in -0.5"),
        arguments(CSV + "\u22120.5,0,1", "as in -0.5"),
        arguments(CSV + "$12,0,1", "the sign $"),
        arguments(CSV + "3d,0,1", "'3d', not a finite number"),
        arguments(CSV + "1,0,\"1", "a quote is not closed"),
        arguments(CSV + "1,0,0.5", "--model linear"),
        arguments("a,y\n1,\u00e9\n2,e\u0301\n3,\u00e9", "only the label"),
        arguments("a,y\n1,no\n2,No\n3,no", "differ only in case"),
        arguments("a,y\n1,1\n2,1", "only the label '1'"),
        arguments(LIBSVM + "1 99999999999:1", "line 4: the index '99999999999'"),
        arguments(LIBSVM + "1 2:1 2:3", "comes twice"),
        arguments(LIBSVM + "1:1 2:3", "not with one label"));
  }

  @ParameterizedTest
  @MethodSource("brokenFiles")
  void namesWhatIsBroken(String text, String message) throws IOException {
    assertRefused(write("data", text), message);
  }

  @Test
  void namesTheCommaInALabelThatMustBeANumber() throws IOException {
    Path file = write("data", "a,y\n1,\"1,526.5\"\n2,\"2,100.0\"\n");
    assertThatIOException()
        .isThrownBy(() -> rows(file, "--model=linear"))
        .withMessageContainingAll("the label", "a comma between thousands");
  }

  @Test
  void readsAnotherEncodingOnlyWhenTold() throws IOException {
    Path file = Files.writeString(folder.resolve("data"), CSV, UTF_16);
    assertRefused(file, "--encoding");
    assertThat(rows(file, "--encoding=UTF-16")).isEqualTo(ROWS);
    Files.writeString(file, CSV.replace("a,b", "größe,b"), Charset.forName("windows-1252"));
    assertRefused(file, "--encoding");
    assertThat(rows(file, "--encoding=windows-1252")).isEqualTo(ROWS);
  }

  @Test
  void dealsPartsAsOneFileAndRefusesOtherColumns() throws IOException {
    write("_SUCCESS", "done");
    write("part-0", "");
    write("part-1", "a,b,y\n1.5,0,1\n");
    try (OutputStream packed =
        new GZIPOutputStream(Files.newOutputStream(folder.resolve("part-2.gz")))) {
      packed.write("a,b,y\n0,-2,0\n3,4,1\n".getBytes(UTF_8));
    }
    assertThat(rows(folder)).isEqualTo(ROWS);
    write("part-3", "b,a,y\n1,2,1\n");
    assertRefused(folder, "part-3, line 1: the header is not the first file's");
  }

  @Test
  void refusesTestDataThatTheModelCannotScore() throws IOException {
    Path data = write("data", LIBSVM);
    String test = "--test-data=" + write("data.test", "0 1:1");
    assertRefused(data, "the label '0', which --data lacks", test);
    write("data.test", "1 3:1");
    assertRefused(data, "--features", test);
    assertThat(rows(data, test, "--features=3")).contains("1.0 [3.0, 4.0, 0.0]");
  }

  @Test
  void readsALargeFileInSplitsAndKeepsItsOrderAndLineNumbers() throws IOException {
    int count = 21_000;
    String padding = "x".repeat(150);
    String text =
        IntStream.range(0, count)
            .mapToObj(i -> i + "," + padding + "," + i % 2 + "\n")
            .collect(Collectors.joining("", "Title\nn,note,y\n", ""));
    Path file = write("large [1], new.csv", text);
    spark.conf().set("spark.sql.files.maxPartitionBytes", "1m");
    try {
      List<String> dealt =
          IntStream.range(0, count)
              .boxed()
              .sorted(Comparator.comparing(i -> i % 2))
              .map(i -> i % 2 + ".0 [" + i + ".0]")
              .toList();
      assertThat(rows(file, "--skip-lines=1", "--ignore=note")).isEqualTo(dealt);
      write(
          "large [1], new.csv",
          text.replace("\n20000,x", "\n20000,\"two\n7,lines,1\nx")
              .replace("x,0\n20001,", "x\",0\n20001,"));
      assertThat(rows(file, "--skip-lines=1", "--ignore=note")).isEqualTo(dealt);
      // This field goes on through a whole split.
      String lines = "\"" + "7,lines,1\n".repeat(120_000) + "\"";
      write("large [1], new.csv", text.replace("\n9000," + padding, "\n9000," + lines));
      assertThat(rows(file, "--skip-lines=1", "--ignore=note")).isEqualTo(dealt);

      write("large [1], new.csv", text.replace("\n20000,", "\n2oooo,"));
      assertRefused(file, "line 20003: column 1 (n) is '2oooo'", "--skip-lines=1", "--ignore=note");
    } finally {
      spark.conf().unset("spark.sql.files.maxPartitionBytes");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"parquet", "orc"})
  void readsColumnarFilesWhateverTheirName(String format) throws IOException {
    Dataset<Row> table =
        spark
            .read()
            .option("header", true)
            .option("inferSchema", true)
            .csv(write("data", CSV).toString());
    Path numbers = folder.resolve("numbers [1]");
    table.write().format(format).save(numbers.toString());
    assertThat(rows(numbers)).isEqualTo(ROWS);
    assertRefused(numbers, "not CSV. Leave out --format", "--format=csv");

    Path vectors = folder.resolve("vectors");
    new VectorAssembler()
        .setInputCols(new String[] {"a", "b"})
        .setOutputCol("features")
        .transform(table)
        .selectExpr("y label", "features", "array(a) other")
        .write()
        .format(format)
        .save(vectors.toString());
    assertRefused(vectors, "column 3 (other) holds 'array<double>'");
    assertThat(rows(vectors, "--ignore=other")).isEqualTo(ROWS);

    Path gaps = folder.resolve("gaps of 5% + more");
    table.selectExpr("nullif(a, 3) a", "b", "y").write().format(format).save(gaps.toString());
    assertRefused(gaps, "column 1 (a) is missing");
    assertThat(rows(gaps, "--drop-incomplete")).containsExactly(ROWS.get(0), ROWS.get(2));
  }

  private Path write(String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }

  private static void assertRefused(Path data, String message, String... flags) {
    for (boolean inSplits : new boolean[] {false, true}) {
      assertThatIOException()
          .isThrownBy(() -> rows(inSplits, data, flags))
          .withMessageContainingAll(data.getFileName().toString(), message);
    }
  }

  /** A small file is read whole, and must give what its splits give. */
  private static List<String> rows(Path data, String... flags) throws IOException {
    List<String> rows = rows(false, data, flags);
    assertThat(rows(true, data, flags)).isEqualTo(rows);
    return rows;
  }

  private static List<String> rows(boolean inSplits, Path data, String... flags)
      throws IOException {
    spark.conf().set("spark.sql.files.openCostInBytes", inSplits ? "0" : "4m");
    Target target = List.of(flags).contains("--model=linear") ? Target.NUMBER : Target.CLASS;
    var train =
        Main.parser()
            .setErr(new PrintWriter(Writer.nullWriter()))
            .parseArgs(ArrayUtils.addFirst(flags, "train"))
            .subcommand()
            .commandSpec();
    var files = (TableOptions) train.mixins().get("data").mixins().get("files").userObject();
    var options = (RunOptions) train.mixins().get("options").userObject();
    return files
        .open(
            data.toString(),
            target,
            false,
            Table.Reading.IN_ORDER,
            options,
            spark.sparkContext().hadoopConfiguration())
        .step()
        .read(spark)
        .load(spark, Split.TRAIN, 2)
        .collectAsList()
        .stream()
        .map(row -> row.getDouble(0) + " " + Arrays.toString(((Vector) row.get(1)).toArray()))
        .toList();
  }
}
