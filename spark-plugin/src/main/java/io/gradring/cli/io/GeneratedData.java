package io.gradring.cli.io;

import java.io.Serializable;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/** Overlapping Gaussian clusters, one for each class, so that {@code train} runs with no files. */
public record GeneratedData(int classes) implements TrainingData, Serializable {
  private static final int TRAIN_ROWS = 20_000;
  private static final int TEST_ROWS = 4_000;
  private static final double CENTRE_SPREAD = 0.5;

  @Override
  public int columns() {
    return 64;
  }

  @Override
  public Dataset<Row> load(SparkSession spark, Split split, int partitions) {
    SplittableRandom placing = new SplittableRandom(-1);
    double[] centres = new double[classes() * columns()];
    Arrays.setAll(centres, i -> CENTRE_SPREAD * placing.nextGaussian());
    int offset = split == Split.TRAIN ? 0 : TRAIN_ROWS;
    return LabelledDataFrames.rows(
        spark,
        split == Split.TRAIN ? TRAIN_ROWS : TEST_ROWS,
        partitions,
        (from, to) ->
            IntStream.range(from, to).mapToObj(row -> draw(centres, offset + row)).iterator());
  }

  private Row draw(double[] centres, int row) {
    SplittableRandom random = new SplittableRandom(row);
    int label = random.nextInt(classes());
    double[] features = new double[columns()];
    Arrays.setAll(features, column -> centres[label * columns() + column] + random.nextGaussian());
    return RowFactory.create((double) label, Vectors.dense(features));
  }
}
