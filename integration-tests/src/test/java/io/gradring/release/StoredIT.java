package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.testing.Logs;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class StoredIT {
  static final Path FIRST_RELEASE =
      Project.path("integration-tests/src/test/resources/stored-by-0.1.0");

  private static SparkSession spark;

  @TempDir Path scratch;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void whatTheFirstReleaseStoredLoadsAndResumes() throws IOException {
    Stored.check(spark, FIRST_RELEASE, scratch);
  }

  /** That release stored an unset step size as 0.03. */
  @Test
  void itsCheckpointOfAnotherStepSizeIsPassedOver() throws IOException {
    assertStartsAfresh(Stored.miniBatches("adam").setStepSize(0.03), Stored.data(spark));
  }

  @Test
  void itsCheckpointsOfOtherRowsWithTheSameChecksumArePassedOver() throws IOException {
    Dataset<Row> data = Stored.data(spark);
    List<Row> rows = new ArrayList<>(data.collectAsList());
    // In that release's checksum, these two changes of sign cancel.
    for (int row : new int[] {1, 4}) {
      double[] x = rows.get(row).<Vector>getAs(1).toArray();
      rows.set(row, RowFactory.create(rows.get(row).get(0), Vectors.dense(x[0], x[1], -x[2])));
    }
    JavaRDD<Row> negated =
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, 2);
    Dataset<Row> other = spark.createDataFrame(negated, data.schema());
    for (Estimator<?> estimator : Stored.estimators()) {
      if (estimator instanceof MultilayerPerceptronClassifier perceptron
          && perceptron.getCompression().startsWith("topk")) {
        // The two rows move this one's loss by one part in 100,000, as another backend might.
        try (Logs logs = new Logs()) {
          Stored.fit(estimator, other, storedFits());
          assertThat(logs.lines()).anyMatch(line -> line.matches("WARN.*may be rounding.*"));
        }
      } else {
        assertStartsAfresh(estimator, other);
      }
    }
  }

  @Test
  void itsMiniBatchCheckpointResumesOnOtherWorkersWithAWarning() throws IOException {
    try (Logs logs = new Logs()) {
      var model =
          Stored.miniBatches("adam")
              .setNumWorkers(1)
              .setCheckpointDir(storedFits().toString())
              .fit(Stored.data(spark));
      assertThat(logs.lines()).anyMatch(line -> line.matches("WARN.*0.1.0, cannot be checked.*"));
      assertThat(model.summary().objectiveHistory()[0])
          .as("the first epoch, which two workers took")
          .isEqualTo(
              Stored.miniBatches("adam")
                  .setNumWorkers(2)
                  .fit(Stored.data(spark))
                  .summary()
                  .objectiveHistory()[0]);
    }
  }

  @Test
  void onOtherWorkersItsWeightsMustSuitTheRows() throws IOException {
    Dataset<Row> data = Stored.data(spark);
    List<Row> rows = new ArrayList<>();
    for (Row row : data.collectAsList()) {
      double[] x = row.<Vector>getAs(1).toArray().clone();
      if (x[0] != 0 && x[1] != 0) {
        // In that release's checksum, these two changes cancel.
        x[0] = -x[0];
        x[1] = Double.longBitsToDouble(Double.doubleToLongBits(-x[1]) ^ (1L << 34));
      }
      rows.add(RowFactory.create(row.get(0), Vectors.dense(x)));
    }
    Dataset<Row> negated =
        spark.createDataFrame(
            JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, 2),
            data.schema());
    var estimator = Stored.miniBatches("adam").setNumWorkers(1);
    var fresh = estimator.fit(negated).weights();
    try (Logs logs = new Logs()) {
      assertThat(estimator.setCheckpointDir(storedFits().toString()).fit(negated).weights())
          .isEqualTo(fresh);
      assertThat(logs.lines()).anyMatch(line -> line.matches("WARN.*too high.*afresh"));
    }
  }

  private void assertStartsAfresh(Estimator<?> estimator, Dataset<Row> data) throws IOException {
    double[] fresh = Stored.fit(estimator, data, Files.createTempDirectory(scratch, "new"));
    try (Logs logs = new Logs()) {
      assertThat(Stored.fit(estimator, data, storedFits())).as("%s", estimator).isEqualTo(fresh);
      assertThat(logs.lines())
          .as("%s", estimator)
          .anyMatch(line -> line.matches("WARN.*0.1.0, is of other data.*"));
    }
  }

  private Path storedFits() throws IOException {
    Path fits = Files.createTempDirectory(scratch, "old");
    FileUtils.copyDirectory(FIRST_RELEASE.resolve("fits").toFile(), fits.toFile());
    return fits;
  }
}
