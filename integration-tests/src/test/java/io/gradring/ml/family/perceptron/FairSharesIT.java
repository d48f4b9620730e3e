package io.gradring.ml.family.perceptron;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.Data;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.Sessions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FairSharesIT {
  private static final int RANKS = 4;
  private static final int ROWS_IN_BLOCK = 50;

  private record Dealt(List<List<Double>> before, List<List<Double>> after) {}

  private static SparkSession spark;

  /** The dealt rows lie in Spark's local folder. */
  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({"average, none", "adasum, none", "average, partial:8"})
  void aSortedTableTrainsAsWellAsAShuffledOne(String reduce, String compression) {
    List<Row> shuffled = Data.rows(Data.Form.DENSE, 4, 0, 1);
    List<Row> sorted =
        shuffled.stream().sorted(Comparator.comparing(row -> row.getDouble(0))).toList();
    MultilayerPerceptronClassifier estimator =
        new MultilayerPerceptronClassifier()
            .setSolver("adam")
            .setLayers(new int[] {Data.COLUMNS, 4})
            .setBatchSize(50)
            .setMaxIter(40)
            .setReduce(reduce)
            .setCompression(compression)
            .setNumWorkers(2);
    assertThat(estimator.fit(Data.frame(spark, sorted, 2)).summary().accuracy())
        .isCloseTo(
            estimator.fit(Data.frame(spark, shuffled, 2)).summary().accuracy(), within(0.02));
  }

  /** Rank r has r blocks of class r. */
  @Test
  void everyRankGetsAnEqualPartOfEachRanksRowsWhole() {
    List<Dealt> ranks =
        new ThreadRanks()
            .run(
                RANKS,
                comm -> {
                  try (RowStore store = sortedRows(comm);
                      FairShares shares = new FairShares(comm, 2)) {
                    PackedRows sorted = store.seal();
                    assertThat(FairShares.areNeeded(comm, sorted, RANKS)).isTrue();
                    PackedRows dealt = shares.deal(sorted);
                    assertThat(FairShares.areNeeded(comm, dealt, RANKS)).isFalse();
                    return new Dealt(rowsOf(sorted), rowsOf(dealt));
                  }
                });
    for (int rank = 0; rank < RANKS; rank++) {
      double label = rank;
      long even = (long) ROWS_IN_BLOCK * rank / RANKS;
      assertThat(ranks)
          .allSatisfy(
              its ->
                  assertThat(its.after.stream().filter(row -> row.get(0) == label).count())
                      .isBetween(even, even + 1));
    }
    assertThat(ranks.stream().flatMap(its -> its.after.stream()))
        .containsExactlyInAnyOrderElementsOf(
            ranks.stream().flatMap(its -> its.before.stream()).toList());
  }

  private static RowStore sortedRows(InternalCommunicator comm) {
    RowStore store = TestRows.newStore(comm, DataType.FLOAT32);
    for (int block = 0; block < comm.rank(); block++) {
      int first = block * ROWS_IN_BLOCK;
      store.add(
          HeapBlock.of(
              2,
              IntStream.range(0, ROWS_IN_BLOCK).mapToDouble(row -> comm.rank()).toArray(),
              IntStream.range(first, first + ROWS_IN_BLOCK).asDoubleStream().toArray(),
              IntStream.range(2 * first, 2 * (first + ROWS_IN_BLOCK)).asDoubleStream().toArray(),
              new int[0],
              new int[0]));
    }
    return store;
  }

  private static List<List<Double>> rowsOf(PackedRows rows) {
    List<List<Double>> found = new ArrayList<>();
    for (int index = 0; index < rows.chunks(); index++) {
      DeviceChunk chunk = rows.chunk(index);
      double[] labels = Tensors.toDoubles(chunk.labels());
      double[] weights = Tensors.toDoubles(chunk.weights());
      double[] values = Tensors.toDoubles(chunk.values());
      for (int row = 0; row < labels.length; row++) {
        found.add(List.of(labels[row], weights[row], values[2 * row], values[2 * row + 1]));
      }
    }
    return found;
  }
}
