package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.Data.Form;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.spark.Sessions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The parameter {@code precision}. */
@ExtendWith(StrictSimulation.class)
@Tag("slow")
class PrecisionIT {
  /** So that mixed rows make many blocks, of both kinds. */
  private static final double SMALL_BLOCKS = 0.004;

  private static SparkSession spark;

  @BeforeAll
  static void startSpark() {
    spark = Sessions.start(Sessions.local(2));
  }

  @BeforeEach
  void resetSettings() {
    use("host", "0");
  }

  @AfterAll
  static void stopSpark() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({
    "host, DENSE, 2, 0",
    "host, MIXED, 3, 9k",
    "nccl, SPARSE, 2, 0",
    "nccl, MIXED, 3, 9k"
  })
  void float32RowsGiveMllibsLogisticRegression(
      String backend, Form form, int classes, String memory) {
    Dataset<Row> data = Data.frame(spark, Data.rows(form, classes, 1, 1), 2);
    var expected =
        new org.apache.spark.ml.classification.LogisticRegression()
            .setRegParam(0.05)
            .setWeightCol("weight")
            .fit(data);
    use(backend, memory);
    var model =
        new LogisticRegression()
            .setMaxBlockSizeInMB(SMALL_BLOCKS)
            .setPrecision("float32")
            .setRegParam(0.05)
            .setWeightCol("weight")
            .fit(data);
    assertThat(model.coefficientMatrix().toArray())
        .containsExactly(expected.coefficientMatrix().toArray(), within(1e-3));
    assertThat(model.interceptVector().toArray())
        .containsExactly(expected.interceptVector().toArray(), within(2e-3));
  }

  @ParameterizedTest
  @CsvSource({"host, normal, 1e-6", "nccl, normal, 1e-6", "nccl, l-bfgs, 1e-3"})
  void float32RowsGiveMllibsLinearRegression(String backend, String solver, double tolerance) {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.MIXED, 0, 1, 2), 2);
    var expected =
        new org.apache.spark.ml.regression.LinearRegression()
            .setSolver(solver)
            .setRegParam(0.05)
            .fit(data);
    use(backend, "0");
    var model =
        new LinearRegression()
            .setMaxBlockSizeInMB(SMALL_BLOCKS)
            .setPrecision("float32")
            .setSolver(solver)
            .setRegParam(0.05)
            .fit(data);
    assertThat(model.coefficients().toArray())
        .containsExactly(expected.coefficients().toArray(), within(tolerance));
  }

  /** The host sums these rows' gradient in several runs of float32. */
  @Test
  void manyFloat32RowsGiveTheFloat64Fit() {
    Random random = new Random(1);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < 150_000; row++) {
      double x = random.nextGaussian();
      rows.add(RowFactory.create(x * row / 75_000 + random.nextGaussian(), Vectors.dense(x), 1.0));
    }
    Dataset<Row> data = Data.frame(spark, rows, 1);
    LinearRegression estimator = new LinearRegression().setSolver("l-bfgs").setNumWorkers(1);
    double exact = estimator.fit(data).coefficients().apply(0);
    assertThat(estimator.setPrecision("float32").fit(data).coefficients().apply(0))
        .isCloseTo(exact, within(1e-4));
  }

  @Test
  void theOtherLinearModelsStayCloseToTheirFloat64Fits() {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.DENSE, 2, 1, 3), 2);
    LinearSVC svc = new LinearSVC().setRegParam(0.1);
    double[] exact = svc.fit(data).coefficients().toArray();
    assertThat(svc.setPrecision("float32").fit(data).coefficients().toArray())
        .containsExactly(exact, within(5e-3));
    CustomRegression custom = new CustomRegression().setLoss(new Squared()).setRegParam(0.1);
    exact = custom.fit(data).coefficients().toArray();
    assertThat(custom.setPrecision("float32").fit(data).coefficients().toArray())
        .containsExactly(exact, within(1e-3));
  }

  @Test
  void float32HalvesWhatGoesToTheGpuAndHasCheckpointsOfItsOwn(@TempDir Path folder) {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.DENSE, 2, 1, 3), 2);
    use("nccl", "0");
    LogisticRegression estimator =
        new LogisticRegression()
            .setMaxIter(1)
            .setCheckpointInterval(1)
            .setCheckpointDir(folder.toString());
    long wide = added("bytes_to_device", () -> estimator.fit(data));
    long narrow = added("bytes_to_device", () -> estimator.setPrecision("float32").fit(data));
    assertThat(wide - narrow).isEqualTo(600L * (Data.COLUMNS + 2) * Float.BYTES);
    assertThat(folder.toFile().list()).hasSize(2);
  }

  @Test
  void tf32IsAllowedOnlyWhereAskedForAndTheHostIgnoresIt() {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.DENSE, 3, 0, 4), 2);
    MultilayerPerceptronClassifier estimator =
        new MultilayerPerceptronClassifier()
            .setLayers(new int[] {Data.COLUMNS, 4, 3})
            .setSolver("adam")
            .setMaxIter(2);
    assertThat(estimator.fit(data).weights())
        .isEqualTo(estimator.setPrecision("tf32").fit(data).weights());
    use("nccl", "0");
    assertThat(added("tf32_gemms", () -> estimator.fit(data))).isPositive();
    assertThat(added("tf32_gemms", () -> estimator.setPrecision("float32").fit(data))).isZero();
  }

  @Test
  void refusesWhatItCannotHonour() {
    Dataset<Row> huge =
        Data.frame(spark, List.of(RowFactory.create(1.0, Vectors.dense(1e39), 1.0)), 1);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new LinearRegression().setPrecision("float32").fit(huge))
        .withMessageContainingAll("'features' holds 1.0E39", "set precision to float64");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new LinearSVC().setPrecision("tf32"))
        .withMessageContaining("precision");
    assertThatIllegalArgumentException()
        .isThrownBy(
            () ->
                new MultilayerPerceptronClassifier()
                    .setLayers(new int[] {1, 2})
                    .setPrecision("tf32")
                    .fit(huge))
        .withMessageContainingAll("precision", "adam and sgd");
  }

  record Squared() implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      Arrays.setAll(slopes, i -> margins[i] - labels[i]);
      Arrays.setAll(losses, i -> slopes[i] * slopes[i] / 2);
    }
  }

  private static void use(String backend, String memory) {
    spark.conf().set("spark.gradring.backend", backend);
    spark.conf().set("spark.gradring.dataMemory", memory);
  }

  private static long added(String counter, Runnable work) {
    long before = Simulation.counter(counter);
    work.run();
    return Simulation.counter(counter) - before;
  }
}
