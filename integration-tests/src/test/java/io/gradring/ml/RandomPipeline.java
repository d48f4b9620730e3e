package io.gradring.ml;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.Bucketizer;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.IndexToString;
import org.apache.spark.ml.feature.MaxAbsScaler;
import org.apache.spark.ml.feature.MinMaxScaler;
import org.apache.spark.ml.feature.OneHotEncoder;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Draws tables with every kind of column and flaw, and feature stages for them. */
final class RandomPipeline {
  private static final String[] TEXTS = {
    "a", "b", "B", "", " a", "ü", "NaN", "\uFF5E", "😀", "new"
  };
  private static final StructType SCHEMA =
      new StructType()
          .add("byte", "byte")
          .add("short", "short")
          .add("an int", "int")
          .add("long", "long")
          .add("flo'at", "float")
          .add("größe", "double")
          .add("decimal", "decimal(6,2)")
          .add("constant", "double")
          .add("text", "string")
          .add("SELECT", "string")
          .add("flag", "boolean")
          .add("vector", SQLDataTypes.VectorType());

  private final Random random;
  private final double flaws;
  private final List<String> numbers = new ArrayList<>(List.of(SCHEMA.fieldNames()).subList(0, 8));
  private final List<String> indices = new ArrayList<>(List.of("byte"));
  private final List<String> vectors = new ArrayList<>(List.of("vector"));
  private int made;

  RandomPipeline(long seed) {
    random = new Random(new SplittableRandom(seed).nextLong());
    flaws = random.nextInt(3) == 0 ? 0 : 0.04;
  }

  int workers() {
    return 1 + random.nextInt(3);
  }

  /** Later tables have values that the first has not. */
  Dataset<Row> table(SparkSession spark, boolean later) {
    List<Row> rows = new ArrayList<>();
    int more = later ? 1 : 0;
    for (int count = 20 + random.nextInt(40); count > 0; count--) {
      Object[] cells = {
        (byte) random.nextInt(3 + more),
        (short) (random.nextInt(5) - 2),
        random.nextInt(7) - 1,
        1_000_000_000_000L * random.nextInt(4),
        random.nextDouble() < flaws ? Float.NaN : random.nextInt(6) / 10f,
        random.nextDouble() < flaws ? Double.NaN : random.nextGaussian() - 0.5,
        BigDecimal.valueOf(random.nextInt(900), 2),
        0.25,
        TEXTS[random.nextInt(TEXTS.length - 1 + more)],
        TEXTS[random.nextInt(2)],
        random.nextBoolean(),
        Vectors.dense(0, 0.1, random.nextInt(3) - 1, 0, random.nextInt(2) * -2.5, 0).compressed()
      };
      for (int cell = 1; cell < cells.length - 1; cell++) {
        cells[cell] = random.nextDouble() < flaws ? null : cells[cell];
      }
      rows.add(RowFactory.create(cells));
    }
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(rows, 1 + random.nextInt(4)),
        SCHEMA);
  }

  PipelineStage[] stages() {
    return Stream.generate(this::stage).limit(3 + random.nextInt(6)).toArray(PipelineStage[]::new);
  }

  private PipelineStage stage() {
    return switch (random.nextInt(10)) {
      case 0, 1 -> {
        String[] inputs =
            some(List.of("text", "SELECT", "an int", "flo'at", "decimal", last(numbers)), 3);
        yield new StringIndexer()
            .setInputCols(inputs)
            .setOutputCols(outputs(inputs.length, indices))
            .setStringOrderType(
                pick("frequencyDesc", "frequencyAsc", "alphabetDesc", "alphabetAsc"))
            .setHandleInvalid(policy());
      }
      case 2 -> {
        String[] inputs = some(indices, 2);
        yield new OneHotEncoder()
            .setInputCols(inputs)
            .setOutputCols(outputs(inputs.length, vectors))
            .setDropLast(random.nextBoolean())
            .setHandleInvalid(pick("keep", "keep", "error"));
      }
      case 3 -> {
        String[] inputs = some(numbers, 4);
        yield new Imputer()
            .setInputCols(inputs)
            .setOutputCols(random.nextInt(4) == 0 ? inputs : outputs(inputs.length, numbers))
            .setStrategy(pick("mean", "median", "mode"))
            .setMissingValue(random.nextInt(3) == 0 ? 0 : Double.NaN);
      }
      case 4 ->
          new Bucketizer()
              .setInputCol(some(numbers, 1)[0])
              .setOutputCol(outputs(1, indices)[0])
              .setSplits(new double[] {Double.NEGATIVE_INFINITY, -0.1, 0, 2, 3e12})
              .setHandleInvalid(policy());
      case 5, 6 -> {
        String policy = policy();
        List<String> all = new ArrayList<>(List.of("flag"));
        Stream.of(numbers, indices, vectors).forEach(all::addAll);
        all.removeIf(name -> name.equals("vector") && policy.equals("keep"));
        yield new VectorAssembler()
            .setInputCols(some(all, 6))
            .setOutputCol(outputs(1, vectors)[0])
            .setHandleInvalid(policy);
      }
      case 7 ->
          new IndexToString()
              .setInputCol(last(indices))
              .setOutputCol(outputs(1, new ArrayList<>())[0])
              .setLabels(TEXTS);
      default -> scaler();
    };
  }

  private PipelineStage scaler() {
    PipelineStage scaler =
        pick(
            new StandardScaler()
                .setWithMean(random.nextBoolean())
                .setWithStd(random.nextInt(4) > 0),
            new MinMaxScaler().setMin(pick(0.0, -2.0)).setMax(3),
            new MaxAbsScaler());
    scaler.set("inputCol", last(vectors));
    scaler.set("outputCol", outputs(1, vectors)[0]);
    return scaler;
  }

  private String policy() {
    return pick("keep", "keep", "keep", "skip", "skip", "skip", "error");
  }

  private String[] outputs(int count, List<String> kind) {
    String[] names = Stream.generate(() -> "out " + made++).limit(count).toArray(String[]::new);
    Collections.addAll(kind, names);
    return names;
  }

  private String[] some(List<String> names, int most) {
    List<String> shuffled = new ArrayList<>(new LinkedHashSet<>(names));
    Collections.shuffle(shuffled, random);
    return shuffled.stream().limit(1 + random.nextInt(most)).toArray(String[]::new);
  }

  @SafeVarargs
  private <V> V pick(V... choices) {
    return choices[random.nextInt(choices.length)];
  }

  private static String last(List<String> names) {
    return names.get(names.size() - 1);
  }
}
