package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.executor.RankRdd;
import io.gradring.spark.executor.RankWorker;
import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.ClassTags;
import io.gradring.spark.ui.RunDescription;
import io.gradring.transport.tcp.Secret;
import java.util.List;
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
public final class Run<T, R extends @Nullable Object> {
  /** Chooses the workers of a run for which the user has named no number. */
  public interface Sizing {
    /** Returns from 1 to {@code most}, which is what the cluster has room for. */
    int workers(int most, boolean onGpus);
  }

  /** The driver logs its runs under the name of the class that users know. */
  static final String LOGGER = "io.gradring.spark.Gradring";

  private static final Logger LOG = LoggerFactory.getLogger(LOGGER);
  private static final AtomicLong RUNS = new AtomicLong();

  private final SparkContext context;
  private final Settings settings;
  private final RankWorker<T, R> worker;
  private final String name;
  private final PlaceholderJob placeholder;
  private final long number = RUNS.incrementAndGet();

  public Run(SparkContext context, Settings settings, RankWorker<T, R> worker, String name) {
    this.name = name;
    this.context = context;
    this.settings = settings;
    this.worker = worker;
    this.placeholder = new PlaceholderJob(context);
  }

  /**
   * With no {@code requested} workers, and none in the settings, it takes all that there is room
   * for.
   */
  public List<R> execute(int requested, IntFunction<JavaRDD<T>> shares) {
    return execute(requested, (most, onGpus) -> most, shares);
  }

  public List<R> execute(int requested, Sizing sizing, IntFunction<JavaRDD<T>> shares) {
    refuseDynamicAllocation();
    refuseUnserializable();
    try (placeholder) {
      return runOnSlots(requested > 0 ? requested : settings.get(Settings.WORKERS), sizing, shares);
    }
  }

  private List<R> runOnSlots(int requested, Sizing sizing, IntFunction<JavaRDD<T>> shares) {
    Backends backends = new Backends(context, settings);
    TaskSlots slots =
        new TaskSlots(context, backends.usesAssignedGpus(), settings.get(Settings.START_TIMEOUT));
    int workers = requested > 0 ? requested : defaultWorkers(sizing, slots, backends);
    Backends.Choice choice = backends.choose(workers);
    JavaRDD<T> input = shares.apply(workers);
    slots.await(workers, placeholder::keepPending);
    RunDescription info =
        new RunDescription(number, name, choice.backend(), choice.reason(), workers);

    RunQueue queue = RunQueue.of(context);
    queue.take(workers, slots::count, placeholder::keepPending);
    try {
      placeholder.throwIfCancelled();
      return runWithEvents(info, input, slots);
    } finally {
      queue.release(workers);
    }
  }

  private List<R> runWithEvents(RunDescription info, JavaRDD<T> input, TaskSlots slots) {
    RunEventDispatcher events = new RunEventDispatcher(context, settings, info);
    try {
      events.start(context, settings.get(Settings.TIMELINE));
      List<R> results = attempts(info, input, slots, events);
      events.end(null);
      return results;
    } catch (RuntimeException | Error e) {
      events.end(e);
      throw e;
    }
  }

  private List<R> attempts(
      RunDescription info, JavaRDD<T> input, TaskSlots slots, RunEventDispatcher events) {
    int workers = info.workers();
    int retries = settings.get(Settings.RETRIES);
    for (int attempt = 0; ; attempt++) {
      events.beginAttempt();
      AttemptSpec spec =
          new AttemptSpec(
              "gradring-" + number + "-" + attempt,
              new Secret(),
              workers,
              info.backend(),
              settings);

      try {
        return new Attempt<R>(context, spec, slots, events::onMessage, events::dispatchPending)
            .run(new RankRdd<>(input.rdd(), spec, worker), placeholder::end);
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

  private void awaitReplacement(TaskSlots slots, int workers, Attempt.RankLost lost) {
    try {
      slots.await(workers, placeholder::keepPending);
    } catch (GradringException e) {
      throw new GradringException(
          lost.getMessage() + ". It could not start again. " + e.getMessage(), lost.getCause());
    }
  }

  private int defaultWorkers(Sizing sizing, TaskSlots slots, Backends backends) {
    int count = slots.awaitAll(placeholder::keepPending);
    int gpus = backends.unassignedGpus();
    return sizing.workers(
        gpus > 0 ? Math.min(gpus, count) : count, gpus > 0 || backends.requiresGpus());
  }

  private void refuseDynamicAllocation() {
    if (ClusterResources.hasDynamicAllocation(context)) {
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
