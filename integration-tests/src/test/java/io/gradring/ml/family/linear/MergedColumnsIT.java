package io.gradring.ml.family.linear;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.Data;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Wide rows in which most columns occur once, with values of any size and sign. */
class MergedColumnsIT {
  private static final int FEATURES = 40_000;
  private static final int COMMON = 50;
  private static final int ROWS = 2_000;
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(3).set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void keepsTheSharedColumnsAndOneForEachRowThatHasOthers() {
    List<Row> rows = rows(2);
    int[] counts = new int[FEATURES];
    rows.stream().flatMapToInt(MergedColumnsIT::indices).forEach(feature -> counts[feature]++);
    long expected =
        Arrays.stream(counts).filter(count -> count > 1).count()
            + rows.stream()
                .filter(row -> indices(row).anyMatch(feature -> counts[feature] == 1))
                .count();

    assertThat(new ThreadRanks().run(2, comm -> mergedColumns(comm, rows)))
        .containsOnly((int) expected);
  }

  @ParameterizedTest
  @CsvSource({"2, 3, float64, 1e-8", "3, 2, float64, 1e-8", "2, 1, float32, 1e-3"})
  void logisticRegressionTakesMllibsSteps(
      int classes, int workers, String precision, double tolerance) {
    Dataset<Row> data = Data.frame(spark, rows(classes), 2);
    var mllib =
        new org.apache.spark.ml.classification.LogisticRegression()
            .setRegParam(0.05)
            .setWeightCol("weight")
            .setMaxIter(6);

    var ours =
        mllib
            .copyValues(new io.gradring.ml.LogisticRegression(), ParamMap.empty())
            .setNumWorkers(workers)
            .setPrecision(precision)
            .fit(data);
    var theirs = mllib.fit(data);

    assertThat(ours.summary().objectiveHistory())
        .containsExactly(theirs.summary().objectiveHistory(), within(tolerance));
    assertThat(ours.interceptVector().toArray())
        .containsExactly(theirs.interceptVector().toArray(), within(tolerance));
    assertThat(
            Vectors.sqdist(
                Vectors.dense(ours.coefficientMatrix().toArray()),
                Vectors.dense(theirs.coefficientMatrix().toArray())))
        .isLessThan(1e4 * tolerance * tolerance);
  }

  /** A fit with checkpoints merges nothing. */
  @Test
  void aSupportVectorMachineTakesTheStepsThatItTakesOnAllColumns(@TempDir Path folder) {
    Dataset<Row> data = Data.frame(spark, rows(2), 2);
    var estimator =
        new io.gradring.ml.LinearSVC()
            .setRegParam(0.05)
            .setWeightCol("weight")
            .setMaxIter(4)
            .setNumWorkers(2);

    var merged = estimator.fit(data);
    var whole = estimator.setCheckpointDir(folder.toString()).fit(data);

    assertThat(merged.intercept()).isCloseTo(whole.intercept(), within(1e-9));
    assertThat(Vectors.sqdist(merged.coefficients(), whole.coefficients())).isLessThan(1e-14);
  }

  private static int mergedColumns(InternalCommunicator comm, List<Row> rows)
      throws BadInputException, IOException {
    Iterator<Object[]> blocks =
        IntStream.range(0, ROWS)
            .filter(row -> row % comm.size() == comm.rank())
            .mapToObj(row -> rows.get(row).<SparseVector>getAs(1))
            .map(
                x ->
                    HeapBlock.of(
                        FEATURES,
                        new double[1],
                        new double[] {1},
                        x.values(),
                        new int[] {0, x.values().length},
                        x.indices()))
            .map(block -> HeapBlock.toArrays(List.of(block)))
            .iterator();
    try (RowStore store = TestRows.newStore(comm, DataType.FLOAT64)) {
      DataSummary summary = TestRows.load(comm, blocks, InputSpec.Labels.REAL, 0, store);
      store.dropConstantColumns(summary.featureMoments());
      try (MergedColumns merged =
          MergedColumns.of(comm, new RowSet(store.seal(), summary), 1).orElseThrow()) {
        return merged.rows().summary().columns();
      }
    }
  }

  private static IntStream indices(Row row) {
    return Arrays.stream(row.<SparseVector>getAs(1).indices());
  }

  private static List<Row> rows(int classes) {
    Random random = new Random(classes);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < ROWS; row++) {
      int[] indices =
          IntStream.concat(random.ints(3, 0, COMMON), random.ints(row % 30, COMMON, FEATURES))
              .distinct()
              .sorted()
              .toArray();
      double[] values =
          random
              .doubles(indices.length, 0.5, 4)
              .map(size -> random.nextBoolean() ? size : -size)
              .toArray();
      rows.add(
          RowFactory.create(
              (double) (indices[0] % classes),
              Vectors.sparse(FEATURES, indices, values),
              random.nextInt(8) * 0.5));
    }
    return rows;
  }
}
