package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Backend;
import io.gradring.GradringException;
import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How many workers a fit takes when it is given no number. */
class FitSizingIT {
  private static final int SLOTS = 8;
  private static final AtomicLong ROWS_MADE = new AtomicLong();

  private static SparkSession spark;

  private volatile RunInfo run;
  private String reason;

  private final RunListener listener =
      new RunListener() {
        @Override
        public void onStart(RunInfo started) {
          run = started;
        }
      };

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(SLOTS));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @BeforeEach
  void listen() {
    spark.conf().set("spark.gradring.backend", "host");
    spark.conf().unset("spark.gradring.workers");
    spark.conf().unset("spark.gradring.dataMemory");
    ROWS_MADE.set(0);
    Gradring.addListener(listener);
  }

  @AfterEach
  void stopListening() {
    Gradring.removeListener(listener);
  }

  @ParameterizedTest
  @CsvSource({
    "2000, 10, 8, 1, 'about 2,000 rows of 10 features'",
    "2000, 10, 2, 2, saves a shuffle",
    "2000, 10, 100, 1, 'about 2,000 rows'",
    "3500, 1000, 1, 3, are work for 3",
    "3500, 1000, 16, 3, are work for 3",
    "10000, 1000, 4, 8, are work for 9"
  })
  void theWorkersFollowTheWork(int rows, int columns, int partitions, int workers, String why) {
    assertThat(workers(logistic(), data(rows, columns, partitions))).isEqualTo(workers);
    assertThat(reason)
        .startsWith("INFO LogisticRegression takes " + workers + " of 8")
        .contains(why);
  }

  @Test
  void aLargeRddOfOnePartitionTakesAllSlots() {
    assertThat(workers(logistic(), data(30_000, 1000, 1))).isEqualTo(SLOTS);
    assertThat(ROWS_MADE).hasValue(30_000);
  }

  @Test
  void theRunReadsWhatTheSampleHasPacked() {
    for (int partitions : new int[] {1, 2, 100}) {
      ROWS_MADE.set(0);
      workers(logistic(), data(2000, 10, partitions));
      assertThat(ROWS_MADE).hasValue(2000);
    }
    assertThat(spark.sparkContext().getPersistentRDDs().isEmpty()).isTrue();
  }

  @Test
  void rowsThatASampleMissesGetAllWorkers() {
    Dataset<Row> hidden = data(650, 10, 65).where(functions.spark_partition_id().equalTo(1));

    assertThat(workers(logistic(), hidden)).isEqualTo(SLOTS);
  }

  @Test
  void aPerceptronCountsItsWeightsAndAMiniBatchOnlyItsOwnRows() {
    MultilayerPerceptronClassifier network =
        new MultilayerPerceptronClassifier().setLayers(new int[] {100, 200, 2}).setMaxIter(1);

    assertThat(workers(network, data(2000, 100, 8))).isEqualTo(SLOTS);
    assertThat(workers(network.setSolver("adam").setBatchSize(128), data(2000, 100, 8))).isOne();
  }

  @Test
  void rowsGetTheWorkersThatKeepThemInMemory() {
    spark.conf().set("spark.gradring.dataMemory", "128k");

    assertThat(workers(logistic(), data(2000, 10, 8))).isEqualTo(3);
    assertThat(reason).contains("need the memory of 3");
  }

  @Test
  void aGpuTakesMoreWorkThanACore() {
    Simulation.need();
    spark.conf().set("spark.gradring.backend", "auto");

    assertThat(workers(logistic(), data(3500, 1000, 8))).isOne();
    assertThat(run.backend()).isEqualTo(Backend.NCCL);
  }

  @Test
  void aNumberThatIsGivenHoldsAndAUsersWorkerTakesAllSlots() {
    assertThat(Gradring.on(spark).run((comm, none) -> 0)).hasSize(SLOTS);

    spark.conf().set("spark.gradring.workers", "3");
    assertThat(Gradring.on(spark).run((comm, none) -> 0)).hasSize(3);
    assertThat(workers(logistic(), data(100, 10, 8))).isEqualTo(3);
    assertThat(workers(logistic().setNumWorkers(5), data(100, 10, 8))).isEqualTo(5);
    assertThat(ROWS_MADE).as("no sample").hasValue(200);
  }

  @Test
  void anInputThatFailsIsReportedByTheRun() {
    Dataset<Row> failing =
        data(100, 10, 2)
            .withColumn("label", functions.raise_error(functions.lit("on purpose")).cast("double"));

    assertThatThrownBy(() -> logistic().fit(failing))
        .isInstanceOf(GradringException.class)
        .hasMessageContaining("on purpose");
  }

  @Test
  void cancellingTheSampleEndsTheFit() {
    Dataset<Row> endless =
        spark.createDataFrame(
            data(2, 10, 1)
                .javaRDD()
                .map(
                    row -> {
                      Thread.sleep(60_000);
                      return row;
                    }),
            Data.SCHEMA);
    FutureTask<?> fit =
        new FutureTask<>(
            () -> {
              spark.sparkContext().setJobGroup("sample", "", true);
              return logistic().fit(endless);
            });
    new Thread(fit).start();
    Eventually.holds(() -> assertThat(ROWS_MADE).hasPositiveValue());

    spark.sparkContext().cancelJobGroup("sample");

    assertThatThrownBy(() -> fit.get(20, TimeUnit.SECONDS))
        .hasMessageContainingAll("sampled its input", "cancelled");
  }

  private int workers(Estimator<?> estimator, Dataset<Row> data) {
    try (Logs logs = new Logs()) {
      estimator.fit(data);
      reason =
          logs.lines().stream()
              .filter(line -> line.contains("possible workers"))
              .findFirst()
              .orElse("");
      return run.workers();
    }
  }

  private static LogisticRegression logistic() {
    return new LogisticRegression().setMaxIter(1);
  }

  private static Dataset<Row> data(int rows, int columns, int partitions) {
    return spark.createDataFrame(
        spark
            .range(0, rows, 1, partitions)
            .javaRDD()
            .map(
                row -> {
                  ROWS_MADE.incrementAndGet();
                  return RowFactory.create(
                      (double) (row % 2),
                      Vectors.dense(new SplittableRandom(row).doubles(columns).toArray()),
                      1.0);
                }),
        Data.SCHEMA);
  }
}
