package io.gradring.spark.slots;

import io.gradring.GradringException;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.conf.Settings;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.apache.spark.status.api.v1.ExecutorSummary;

/** How many ranks the cluster can run at once. Spark itself would wait for more in silence. */
public final class TaskSlots {
  private static final long POLL_MILLIS = 20;

  /** With no new executor for this long, the cluster is taken to be complete. */
  private static final long SETTLED_MILLIS = 3_000;

  private final SparkContext context;
  private final Timeout timeout;
  private final RankProfile profile;
  private final SlotLimit limit;

  public TaskSlots(SparkContext context, Settings settings, Backends backends) {
    this.context = context;
    this.timeout = settings.get(Settings.START_TIMEOUT);
    this.profile =
        backends.usesAssignedGpus()
            ? RankProfile.withWholeGpu(context, settings)
            : RankProfile.ofAnyTask(context);
    this.limit = SlotLimit.of(context, profile);
  }

  public RankProfile profile() {
    return profile;
  }

  /** Whether executors come only once there are tasks for them. */
  public boolean isDynamic() {
    return ClusterResources.hasDynamicAllocation(context);
  }

  /** The slots of the executors that there are, busy or not. */
  public int count() {
    return context.maxNumConcurrentTasks(profile.resources());
  }

  public int free() {
    return FreeSlots.of(context, profile).total();
  }

  /** The executors that can take ranks. */
  public int executors() {
    return FreeSlots.of(context, profile).executors();
  }

  /** The most that the settings allow, or {@link Integer#MAX_VALUE}. */
  public int max() {
    return Math.max(limit.max(), count());
  }

  /** Whether executors that the settings ask for have yet to come, or have gone. */
  public boolean lacksPromised() {
    return limit.promised() && count() < limit.max();
  }

  /**
   * What a run with no number of workers can count on. Under dynamic allocation that is what Spark
   * would start for the input's partitions. See {@link #await} for {@code whileShort}.
   */
  public int expected(int partitions, Runnable whileShort) {
    if (isDynamic()) {
      int ofOneExecutor = profile.ranksOn(profile.executorCores());
      return Math.max(1, Math.min(max(), Math.max(Math.max(count(), ofOneExecutor), partitions)));
    }
    await(1, whileShort);
    return limit.promised() ? max() : awaitArrivals(Integer.MAX_VALUE, whileShort);
  }

  /**
   * Executors register for a while after a session starts. Returns the slots once there are enough,
   * or no more are coming.
   */
  public int awaitArrivals(int enough, Runnable whileShort) {
    poll(() -> count() >= Math.min(enough, limit.max()) || hasSettled(), whileShort);
    return Math.max(1, count());
  }

  /** {@code whileShort} runs at every poll, once the wait is longer than a usual start. */
  public void await(int workers, Runnable whileShort) {
    refuseAboveLimit(workers);
    if (!poll(() -> count() >= workers, whileShort)) {
      throw tooFew(
          workers,
          count()
              + " task slots after "
              + Timeout.format(timeout.duration())
              + " ("
              + timeout.setting()
              + ")");
    }
  }

  public void refuseAboveLimit(int workers) {
    if (workers > max()) {
      throw tooFew(
          workers,
          "at most "
              + max()
              + " task slots"
              + (profile.executorGpus() > 0 ? " with a GPU" : "")
              + (isDynamic()
                  ? ", by spark.dynamicAllocation.maxExecutors or spark.cores.max"
                  : ""));
    }
  }

  /**
   * Returns a check for the polls of a job. It fails once there has been no executor for as long as
   * a start may take.
   */
  public Runnable executorWatch() {
    AtomicLong lastSeen = new AtomicLong(System.nanoTime());
    return () -> {
      if (!(context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster)
          || !cluster.getExecutorsWithRegistrationTs().isEmpty()) {
        lastSeen.set(System.nanoTime());
      } else if (System.nanoTime() - lastSeen.get()
          > TimeUnit.NANOSECONDS.convert(timeout.duration())) {
        throw new GradringException(
            "The run " + timeout.expired("the cluster to start an executor"));
      }
    };
  }

  /** Returns whether the condition came to hold within the start's limit. */
  public boolean poll(BooleanSupplier condition, Runnable whileShort) {
    long start = System.nanoTime();
    try {
      while (!condition.getAsBoolean()) {
        long waited = (System.nanoTime() - start) / 1_000_000;
        if (waited > timeout.duration().toMillis() || context.isStopped()) {
          return false;
        }
        if (waited > SETTLED_MILLIS) {
          whileShort.run();
        }
        Thread.sleep(POLL_MILLIS);
      }
      return true;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException("The run was interrupted while it waited for task slots", e);
    }
  }

  private GradringException tooFew(int workers, String slots) {
    return new GradringException(
        "Cannot run "
            + workers
            + " workers: all must run at once, and the cluster has "
            + slots
            + ". Use fewer workers, or give Spark more executors, cores or GPUs");
  }

  /** Promised executors get as long as a start may take, but once: from the application's start. */
  private boolean hasSettled() {
    long now = System.currentTimeMillis();
    long newest = context.startTime();
    if (context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster) {
      for (var executors = cluster.getExecutorsWithRegistrationTs().iterator();
          executors.hasNext(); ) {
        newest = Math.max(newest, (Long) executors.next()._2());
      }
    }
    return now - newest > (limit.isKnown() ? 3 * SETTLED_MILLIS : SETTLED_MILLIS)
        && (!limit.promised()
            || now - context.startTime() > timeout.duration().toMillis()
            || hasLostExecutor());
  }

  /** Then those that are missing may have come already. */
  private boolean hasLostExecutor() {
    return ScalaLists.<ExecutorSummary>call(context.statusStore(), "executorList", false).stream()
        .anyMatch(executor -> !executor.isActive());
  }
}
