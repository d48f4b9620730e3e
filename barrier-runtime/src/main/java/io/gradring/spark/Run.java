package io.gradring.spark;

import io.gradring.Backend;
import io.gradring.GradringException;
import io.gradring.nccl.NcclEngine;
import io.gradring.spark.Settings.BackendChoice;
import io.gradring.transport.Secret;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A run, as the driver sees it: the checks, the choice of backend, and attempts until one ends it.
 */
final class Run<T, R extends @Nullable Object> {
  private static final Logger LOG = LoggerFactory.getLogger(Gradring.class);
  private static final AtomicLong RUNS = new AtomicLong();

  private record Choice(Backend backend, String reason) {}

  private final SparkContext context;
  private final Settings settings;
  private final Worker<T, R> worker;
  private final String name;
  private final long number = RUNS.incrementAndGet();

  Run(SparkContext context, Settings settings, Worker<T, R> worker, String name) {
    this.name = name;
    this.context = context;
    this.settings = settings;
    this.worker = Objects.requireNonNull(worker, "worker");
  }

  /** With no {@code requested} workers, it takes all that the cluster has room for. */
  List<R> execute(int requested, IntFunction<JavaRDD<T>> shares) {
    refuseDynamicAllocation();
    refuseUnserializable();
    boolean gpus = Slots.hasGpus(context) && settings.get(Settings.BACKEND) != BackendChoice.HOST;
    Slots slots = new Slots(context, gpus, settings.get(Settings.START_TIMEOUT));
    int workers = requested > 0 ? requested : defaultWorkers(slots);
    Choice choice = choose(workers);
    JavaRDD<T> input = shares.apply(workers);
    slots.await(workers);
    RunInfo info = new RunInfo(number, name, choice.backend(), choice.reason(), workers);

    Turns turns = Turns.of(context);
    turns.take(workers, slots::count);
    try {
      return watched(info, input, slots);
    } finally {
      turns.release(workers);
    }
  }

  private List<R> watched(RunInfo info, JavaRDD<T> input, Slots slots) {
    Audience audience = new Audience(context, settings, info);
    try {
      audience.start(context, settings.get(Settings.TIMELINE));
      List<R> results = attempts(info, input, slots, audience);
      audience.end(null);
      return results;
    } catch (RuntimeException | Error e) {
      audience.end(e);
      throw e;
    }
  }

  private List<R> attempts(RunInfo info, JavaRDD<T> input, Slots slots, Audience audience) {
    int workers = info.workers();
    int retries = settings.get(Settings.RETRIES);
    for (int attempt = 0; ; attempt++) {
      audience.beginAttempt();
      Plan plan =
          new Plan(
              "gradring-" + number + "-" + attempt,
              new Secret(),
              workers,
              info.backend(),
              settings);

      try {
        return new Attempt<R>(context, plan, slots, audience::hear, audience::catchUp)
            .run(new RankRdd<>(input.rdd(), plan, worker));
      } catch (Attempt.RankLost lost) {
        if (attempt == retries) {
          throw new GradringException(
              lost.getMessage()
                  + ". That was attempt "
                  + (attempt + 1)
                  + "; "
                  + Settings.RETRIES.key()
                  + " allows more",
              lost.getCause());
        }
        LOG.warn(
            "Run {} starts again ({} of {} retries): {}",
            number,
            attempt + 1,
            retries,
            lost.getMessage());
        awaitReplacement(slots, workers, lost);
      }
    }
  }

  private static void awaitReplacement(Slots slots, int workers, Attempt.RankLost lost) {
    try {
      slots.await(workers);
    } catch (GradringException e) {
      throw new GradringException(
          lost.getMessage() + ". It could not start again. " + e.getMessage(), lost.getCause());
    }
  }

  private int defaultWorkers(Slots slots) {
    int count = slots.awaitAll();
    boolean ownGpus =
        isOnThisMachine()
            && !Slots.hasGpus(context)
            && settings.get(Settings.BACKEND) != BackendChoice.HOST;
    int gpus = ownGpus ? NcclEngine.visibleGpus() : 0;
    return gpus > 0 ? Math.min(gpus, count) : count;
  }

  private Choice choose(int workers) {
    BackendChoice asked = settings.get(Settings.BACKEND);
    if (asked != BackendChoice.AUTO) {
      return new Choice(
          asked == BackendChoice.NCCL ? Backend.NCCL : Backend.HOST,
          Settings.BACKEND.key() + " says so");
    }
    if (Slots.hasGpus(context)) {
      return new Choice(Backend.NCCL, "Spark gives each task a GPU");
    }
    if (!isOnThisMachine()) {
      return new Choice(Backend.HOST, "Spark has no GPUs");
    }
    int gpus = NcclEngine.visibleGpus();
    return new Choice(
        gpus >= workers ? Backend.NCCL : Backend.HOST,
        "this machine has "
            + (gpus >= workers ? "a GPU for each" : gpus == 0 ? "no GPU" : "too few GPUs"));
  }

  private boolean isOnThisMachine() {
    return context.master().startsWith("local");
  }

  private void refuseDynamicAllocation() {
    if (!context.isLocal()
        && context.getConf().getBoolean("spark.dynamicAllocation.enabled", false)) {
      throw new GradringException(
          "Cannot run with dynamic allocation, under which Spark refuses barrier stages. Start the"
              + " application with spark.dynamicAllocation.enabled=false");
    }
  }

  private void refuseUnserializable() {
    try {
      context.env().closureSerializer().newInstance().serialize(worker, ClassTags.erased());
    } catch (Exception e) { // Scala throws the checked exception undeclared.
      throw new IllegalArgumentException(
          "Cannot send the worker to the executors. Copy what it needs into local variables, or"
              + " make that serializable: "
              + e,
          e);
    }
  }
}
