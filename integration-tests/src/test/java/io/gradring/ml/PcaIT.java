package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.Data.Form;
import io.gradring.ml.run.task.FitPace;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.math3.util.MathArrays;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PcaIT {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.local(3)
                .set("spark.gradring.backend", "host")
                .set("spark.sql.shuffle.partitions", "2"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({
    "0, DENSE, 0, 22",
    "1, DENSE, 1e9, 5",
    "2, SPARSE, 10, 7",
    "3, SPARSE, 1e8, 22",
    "4, MIXED, 100, 1",
    "5, MIXED, 1e8, 4"
  })
  void givesMllibsComponentsAndVariances(int turn, Form form, double mean, int k) {
    compare(turn, Data.rows(form, 2, mean, turn), k);
  }

  /** Several strips and products, and too wide for the SVD. */
  @ParameterizedTest
  @CsvSource({"0, 1, 12", "1, 0.1, 130"})
  void givesMllibsForLongerRows(int turn, double density, int k) {
    Random random = new Random(turn);
    Stream<Vector> vectors =
        Stream.generate(
            () ->
                Vectors.dense(
                        IntStream.range(0, 130)
                            .mapToDouble(
                                j -> random.nextDouble() < density ? 1 + random.nextGaussian() : 0)
                            .toArray())
                    .compressed());
    compare(turn, Grid.rows(vectors.limit(1100)), k);
  }

  /** The oracle is MLlib on only the columns that are used. */
  @ParameterizedTest
  @CsvSource({"0, 70000, 60, false", "1, 3000, 20, false", "2, 2100, 60, true"})
  void findsTheComponentsOfWideRowsInPasses(int turn, int columns, int used, boolean dense) {
    List<Vector> narrow = narrowRows(used);
    PCAModel expected = inMllib(Grid.rows(narrow.stream()), 4);
    Dataset<Row> data =
        Data.frame(
            spark,
            Grid.rows(
                narrow.stream()
                    .map(row -> spread(row, columns))
                    .map(row -> dense ? row.toDense() : row)),
            3);
    Grid.each(
        spark, turn, workers -> assertAlike(pca(4).setNumWorkers(workers).fit(data), expected));
  }

  @Test
  void wideRowsResumeFromACheckpoint(@TempDir Path folder) {
    List<Vector> narrow = narrowRows(60);
    Dataset<Row> data =
        Data.frame(spark, Grid.rows(narrow.stream().map(row -> spread(row, 5000))), 2);
    PCA estimator = pca(4).setCheckpointDir(folder.toString()).setCheckpointInterval(4);
    estimator.setNumWorkers(2).fit(data);
    PCAModel resumed = estimator.setNumWorkers(1).fit(data);
    assertThat(FitPace.of(resumed).resumedAtStep()).isPositive();
    assertAlike(resumed, inMllib(Grid.rows(narrow.stream()), 4));
  }

  /** One-hot rows of 6 equally common values: 5 equal variances, and then none. */
  @ParameterizedTest
  @ValueSource(ints = {6, 120, 2400})
  void equalAndZeroVariancesGetOrthonormalComponents(int columns) {
    PCAModel model =
        pca(6)
            .fit(
                frame(
                    IntStream.range(0, 60)
                        .mapToObj(
                            row ->
                                Vectors.sparse(
                                    columns,
                                    new int[] {row % 6 * (columns / 6)},
                                    new double[] {1}))));
    assertThat(model.explainedVariance().toArray())
        .containsExactly(new double[] {0.2, 0.2, 0.2, 0.2, 0.2, 0}, within(1e-12));
    assertThat(model.pc().transpose().multiply(model.pc()).toArray())
        .containsExactly(DenseMatrix.eye(6).toArray(), within(1e-12));
  }

  @Test
  void rowsThatAreAllTheSameExplainNothing() {
    PCAModel model = pca(1).fit(frame(Stream.of(Vectors.dense(0.1, 2), Vectors.dense(0.1, 2))));
    assertThat(model.explainedVariance().apply(0)).isNaN();
    assertThat(model.pc().toArray()).containsExactly(1, 0);
  }

  @Test
  void savesAndLoadsAndTakesFloat32(@TempDir Path folder) throws IOException {
    List<Row> rows = Data.rows(Form.MIXED, 2, 0, 1);
    pca(2).setPrecision("float32").save(folder + "/estimator");
    PCA.load(folder + "/estimator").fit(Data.frame(spark, rows, 2)).save(folder + "/model");
    double[] exact = inMllib(rows, 2).explainedVariance().toArray();
    double[] rounded = PCAModel.load(folder + "/model").explainedVariance().toArray();
    assertThat(Math.abs(rounded[0] - exact[0])).isBetween(1e-13, 1e-7);
  }

  @Test
  void refusesTooManyComponentsTooFewRowsAndOverflow() {
    assertRefused(3, "only 2 features", Vectors.dense(1, 2), Vectors.dense(2, 1));
    assertRefused(1, "one row", Vectors.dense(1, 2));
    assertRefused(1, "too large", Vectors.dense(1e200, 2), Vectors.dense(2, 1));
    assertRefused(513, "at most 512", Vectors.zeros(5000), Vectors.zeros(5000));
  }

  private static void assertRefused(int k, String reason, Vector... rows) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> pca(k).setNumWorkers(2).fit(frame(Stream.of(rows))))
        .withMessageContainingAll("Cannot fit PCA", reason);
  }

  private static void compare(int turn, List<Row> rows, int k) {
    PCAModel expected = inMllib(rows, k);
    Dataset<Row> data = Data.frame(spark, rows, 2 + turn % 3);
    Grid.each(
        spark, turn, workers -> assertAlike(pca(k).setNumWorkers(workers).fit(data), expected));
  }

  /** Up to each component's sign. MLlib's are spread over the width of ours. */
  private static void assertAlike(PCAModel ours, PCAModel theirs) {
    assertThat(ours.explainedVariance().toArray())
        .containsExactly(theirs.explainedVariance().toArray(), within(1e-10));
    var found = ours.pc().colIter();
    var expected = theirs.pc().colIter();
    while (expected.hasNext()) {
      Vector one = found.next();
      Vector other = spread(expected.next(), one.size());
      Vector aligned = Vectors.dense(MathArrays.scale(Math.signum(one.dot(other)), one.toArray()));
      assertThat(Math.sqrt(Vectors.sqdist(aligned, other))).isLessThan(1e-6);
    }
  }

  /**
   * MLlib loses digits to a large mean where most values are 0, so it gets the rows less the first.
   */
  private static PCAModel inMllib(List<Row> rows, int k) {
    double[] first = rows.get(0).<Vector>getAs(1).toArray();
    Stream<Vector> shifted =
        rows.stream()
            .map(
                row ->
                    Vectors.dense(MathArrays.ebeSubtract(row.<Vector>getAs(1).toArray(), first)));
    return new org.apache.spark.ml.feature.PCA()
        .setInputCol("features")
        .setK(k)
        .fit(Data.frame(spark, Grid.rows(shifted), 1));
  }

  /** The first column has a large mean. */
  private static List<Vector> narrowRows(int columns) {
    Random random = new Random(columns);
    return Stream.generate(
            () ->
                Vectors.dense(
                    IntStream.range(0, columns)
                        .mapToDouble(
                            j ->
                                j == 0
                                    ? 1e6 + random.nextGaussian()
                                    : random.nextInt(5) == 0 ? 3 * random.nextDouble() : 0)
                        .toArray()))
        .limit(100)
        .toList();
  }

  /** With columns of zeros between its own. */
  private static Vector spread(Vector narrow, int columns) {
    SparseVector entries = narrow.toSparse();
    return Vectors.sparse(
        columns,
        Arrays.stream(entries.indices()).map(j -> j * (columns / narrow.size())).toArray(),
        entries.values());
  }

  private static PCA pca(int k) {
    return new PCA().setInputCol("features").setK(k);
  }

  private static Dataset<Row> frame(Stream<Vector> vectors) {
    return Data.frame(spark, Grid.rows(vectors), 2);
  }
}
