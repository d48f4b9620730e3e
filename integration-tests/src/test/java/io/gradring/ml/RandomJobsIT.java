package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import io.gradring.spark.Gradring;
import io.gradring.testing.spark.Inputs;
import io.gradring.testing.spark.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.commons.lang3.exception.ExceptionUtils;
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
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * Draws whole jobs, and compares each result with a plain computation, MLlib's or a fresh fit.
 * {@code -Djobs=1000} is the long form, and {@code -Dseed=N -Djobs=1} repeats a job.
 */
@Tag("slow")
class RandomJobsIT {
  private static final int SLOTS = 3;

  private static SparkSession spark;
  private static boolean sessionHasKryo;

  @TempDir Path folders;

  /** What happens to the job's first try. */
  enum Interruption {
    NONE,
    CANCEL,
    INTERRUPT,
    LOST_CHECKPOINT
  }

  /** The job that has used the checkpoint folder before. */
  enum Earlier {
    NONE,
    SAME,
    OTHER_PARAMETER,
    OTHER_SIGN,
    OTHER_LABEL
  }

  /** How the features' vectors come. */
  enum Features {
    DENSE,
    SPARSE,
    REUSED_BUFFER
  }

  record Job(
      long seed,
      boolean kryo,
      int partitions,
      int workers,
      Interruption interruption,
      int delayMillis) {
    static Job draw(long seed) {
      SplittableRandom random = new SplittableRandom(seed);
      return new Job(
          seed,
          random.nextBoolean(),
          random.nextInt(1, 6),
          random.nextInt(1, SLOTS + 1),
          pick(random, List.of(Interruption.values())),
          random.nextInt(150));
    }
  }

  @AfterAll
  static void stop() {
    if (spark != null) {
      spark.stop();
    }
  }

  @TestFactory
  Stream<DynamicTest> everyJobGivesTheRightResult() {
    long first = Long.getLong("seed", 1);
    // By serializer, since each needs a session of its own.
    return LongStream.range(first, first + Integer.getInteger("jobs", 30))
        .mapToObj(Job::draw)
        .sorted(Comparator.comparing(Job::kryo))
        .map(job -> DynamicTest.dynamicTest(job.toString(), () -> run(job)));
  }

  private void run(Job job) throws Exception {
    if (spark == null || sessionHasKryo != job.kryo()) {
      stop();
      spark =
          Sessions.start(
              Sessions.withKryo(Sessions.local(SLOTS), job.kryo())
                  .set("spark.gradring.backend", "host"));
      sessionHasKryo = job.kryo();
    }
    SplittableRandom random = new SplittableRandom(job.seed()).split();
    Path folder = Files.createDirectory(folders.resolve("job-" + job.seed()));
    switch (random.nextInt(5)) {
      case 0 -> runWorker(job, random, folder);
      case 1 -> runPipeline(job);
      case 2 -> runTrees(job, random, folder);
      default -> runFit(job, random, folder);
    }
  }

  private void runPipeline(Job job) throws Exception {
    RandomPipeline drawn = new RandomPipeline(job.seed());
    Dataset<Row> table = drawn.table(spark, false);
    Dataset<Row> later = drawn.table(spark, true);
    Pipeline pipeline = new Pipeline().setStages(drawn.stages());
    spark.conf().set("spark.gradring.workers", job.workers());
    try {
      if (Outcomes.of(() -> pipeline.asMllib().fit(table))
          instanceof org.apache.spark.ml.PipelineModel expected) {
        interrupt(job, () -> pipeline.fit(table));
        PipelineModel found = pipeline.fit(table);
        Outcomes.assertAlike(Outcomes.stages(found), Outcomes.stages(expected), 1e-9);
        Outcomes.assertAlike(Outcomes.scores(found, later), Outcomes.scores(expected, later), 1e-9);
      } else {
        // Of several partitions with errors, any may fail first.
        assertThat(Outcomes.of(() -> pipeline.fit(table.coalesce(1))))
            .isEqualTo(Outcomes.of(() -> pipeline.asMllib().fit(table.coalesce(1))));
      }
    } finally {
      spark.conf().unset("spark.gradring.workers");
    }
  }

  /** An earlier job with the same folder is this one, or one that is a level deeper. */
  private void runTrees(Job job, SplittableRandom random, Path folder) throws Exception {
    RandomTrees drawn = new RandomTrees(job.seed());
    Dataset<Row> table = drawn.table(spark);
    Estimator<?> estimator = drawn.estimator();
    Object expected = RandomTrees.mllib(estimator).fit(table);
    estimator.set("numWorkers", job.workers());
    estimator.set("checkpointDir", folder.toString());
    estimator.set("checkpointInterval", random.nextInt(1, 4));
    if (random.nextBoolean()) {
      int depth = (int) estimator.getOrDefault(estimator.getParam("maxDepth"));
      Fits.with(estimator, "maxDepth", depth + random.nextInt(2)).fit(table);
    }
    interrupt(job, () -> estimator.fit(table));
    if (job.interruption() == Interruption.LOST_CHECKPOINT) {
      deleteNewestCheckpoints(folder);
    }
    estimator.set("numWorkers", random.nextInt(1, SLOTS + 1));
    SameTrees.assertSame(estimator.fit(table), expected, drawn.isExact() ? 0 : 1e-9);
  }

  private void runWorker(Job job, SplittableRandom random, Path folder) throws Exception {
    Inputs kind =
        pick(random, Stream.of(Inputs.values()).filter(input -> input.suits(job.kryo())).toList());
    int count = random.nextInt(pick(random, List.of(5, 5000)));
    Gradring<?> run =
        Gradring.on(kind.of(spark, count, job.partitions(), folder))
            .workers(job.workers())
            .set("spark.gradring.host.transport", pick(random, List.of("auto", "tcp")));
    interrupt(job, () -> run.run(Inputs::moments));
    assertThat(run.run(Inputs::moments))
        .as("%s: %d rows, %s", job, count, kind)
        .hasSize(job.workers())
        .containsOnly(Inputs.expectedMoments(count));
  }

  private void runFit(Job job, SplittableRandom random, Path folder) throws Exception {
    Estimator<?> plain = drawEstimator(job, random);
    boolean convex = !(plain instanceof MultilayerPerceptronClassifier);
    List<Row> rows = Fits.rows(random.nextInt(40, 200), job.seed());
    Features features = pick(random, List.of(Features.values()));
    Dataset<Row> data = frame(rows, job.partitions(), features);
    Estimator<?> estimator =
        Fits.with(
            Fits.with(plain, "checkpointDir", folder.toString()),
            "checkpointInterval",
            keepsItsPath(plain) ? random.nextInt(1, 5) : convex ? random.nextInt(3, 12) : 100);

    Earlier earlier = pick(random, List.of(Earlier.values()));
    switch (earlier) {
      case NONE -> {}
      case SAME -> estimator.fit(data);
      case OTHER_PARAMETER -> changeOne(estimator, random).fit(data);
      case OTHER_SIGN ->
          estimator.fit(
              frame(
                  rows.stream().map(Fits::withLastFeatureNegated).toList(),
                  job.partitions(),
                  features));
      case OTHER_LABEL ->
          estimator.fit(
              frame(
                  rows.stream()
                      .map(row -> RowFactory.create(1 - row.getDouble(0), row.get(1), row.get(2)))
                      .toList(),
                  job.partitions(),
                  features));
    }
    interrupt(job, () -> estimator.fit(data));
    if (job.interruption() == Interruption.LOST_CHECKPOINT) {
      deleteNewestCheckpoints(folder);
    }

    // A perceptron's stacks and batches follow the partitions and the workers.
    double[] fresh =
        convex
            ? Fits.numbers(Fits.with(plain, "numWorkers", 1), frame(rows, 1, Features.DENSE))
            : Fits.numbers(plain, frame(rows, job.partitions(), Features.DENSE));
    assertThat(Fits.numbers(estimator, data))
        .as("%s: %s, %s rows, after %s", job, plain.extractParamMap(), features, earlier)
        .containsExactly(fresh, within(plain instanceof LinearSVC ? 2e-2 : convex ? 1e-4 : 1e-12));
  }

  /** Convex fits run to their optimum, as L-BFGS resumes on another path. */
  private static Estimator<?> drawEstimator(Job job, SplittableRandom random) {
    Estimator<?> estimator = pick(random, Fits.all());
    for (int changes = random.nextInt(3); changes > 0; changes--) {
      estimator = changeOne(estimator, random);
    }
    estimator.set("numWorkers", job.workers());
    estimator.set("tol", 1e-12);
    estimator.set(
        "maxIter",
        estimator instanceof MultilayerPerceptronClassifier ? random.nextInt(1, 8) : 300);
    return estimator;
  }

  private static Estimator<?> changeOne(Estimator<?> estimator, SplittableRandom random) {
    List<String> names;
    if (estimator instanceof MultilayerPerceptronClassifier perceptron) {
      boolean plainAverage =
          perceptron.getReduce().equals("average") && perceptron.getCompression().equals("none");
      names =
          !Set.of("adam", "sgd").contains(perceptron.getSolver())
              ? List.of("stepSize", "seed", "layers", "blockSize")
              : plainAverage
                  ? List.of("stepSize", "seed", "batchSize", "compression", "reduce")
                  : List.of("stepSize", "seed", "layers");
    } else {
      names =
          Stream.of(
                  "regParam",
                  "elasticNetParam",
                  "fitIntercept",
                  "standardization",
                  "weightCol",
                  "family",
                  "maxBlockSizeInMB")
              .filter(
                  name ->
                      estimator.hasParam(name)
                          && (name.equals("regParam")
                              || !estimator.isSet(estimator.getParam(name))))
              .toList();
    }
    String name = pick(random, names);
    return Fits.with(estimator, name, Fits.otherValue(estimator, name));
  }

  /** Whether a resumed fit takes the same steps. */
  private static boolean keepsItsPath(Estimator<?> estimator) {
    return estimator instanceof MultilayerPerceptronClassifier perceptron
        && !perceptron.getSolver().equals("l-bfgs");
  }

  private static Dataset<Row> frame(List<Row> rows, int partitions, Features features) {
    JavaRDD<Row> input =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(new ArrayList<>(rows), partitions);
    return spark.createDataFrame(
        input.mapPartitions(
            part -> {
              double[] buffer = new double[Fits.FEATURES];
              return Inputs.refilled(
                  part,
                  row -> {
                    Vector x = row.getAs(1);
                    Arrays.setAll(buffer, x::apply);
                    return RowFactory.create(
                        row.get(0),
                        switch (features) {
                          case DENSE -> x;
                          case SPARSE -> x.toSparse();
                          case REUSED_BUFFER -> Vectors.dense(buffer);
                        },
                        row.get(2));
                  });
            }),
        Data.SCHEMA);
  }

  /** The try may end first, or fail by its interruption and in no other way. */
  private static void interrupt(Job job, Runnable work) throws Exception {
    if (job.interruption() == Interruption.NONE) {
      return;
    }
    String group = "job-" + job.seed();
    FutureTask<Throwable> outcome =
        new FutureTask<>(
            () -> {
              spark.sparkContext().setJobGroup(group, group, false);
              return catchThrowable(work::run);
            });
    Thread caller = new Thread(outcome);
    caller.start();
    Thread.sleep(job.delayMillis());
    if (job.interruption() == Interruption.CANCEL) {
      spark.sparkContext().cancelJobGroup(group);
    } else if (job.interruption() == Interruption.INTERRUPT) {
      caller.interrupt();
    }
    Throwable failure = outcome.get(1, TimeUnit.MINUTES);
    if (failure != null) {
      assertThat(job.interruption())
          .as("%s failed with %s", job, failure)
          .isNotEqualTo(Interruption.LOST_CHECKPOINT);
      assertThat(ExceptionUtils.getStackTrace(failure))
          .as("%s", job)
          .containsAnyOf("cancelled", "Interrupt");
    }
  }

  /** As if each fit had been killed before its last save. */
  private static void deleteNewestCheckpoints(Path folder) throws IOException {
    for (File fit : folder.toFile().listFiles()) {
      Optional<File> newest = Stream.of(fit.listFiles()).max(Comparator.naturalOrder());
      if (newest.isPresent()) {
        FileUtils.deleteDirectory(newest.get());
      }
    }
  }

  private static <V> V pick(SplittableRandom random, List<V> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
