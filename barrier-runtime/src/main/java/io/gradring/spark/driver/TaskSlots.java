package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.ClusterResources;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.WeakHashMap;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;

/** How many ranks the cluster can run at once. Spark itself would wait for more in silence. */
public final class TaskSlots {

  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+)\\s*,.*");
  private static final long POLL_MILLIS = 20;

  /** With no new executor for this long, the cluster is taken to be complete. */
  private static final long SETTLED_MILLIS = 3_000;

  /** Spark never forgets a profile, so an application gets only one. */
  private static final Map<SparkContext, ResourceProfile> WHOLE_GPU_PROFILES =
      Collections.synchronizedMap(new WeakHashMap<>());

  private final SparkContext context;
  private final SparkConf conf;
  private final Timeout limit;
  private final ResourceProfile profile;

  /**
   * With {@code wholeGpus}, a slot has one GPU to itself, whatever the application's tasks have.
   */
  public TaskSlots(SparkContext context, boolean wholeGpus, Timeout limit) {
    this.context = context;
    this.conf = context.getConf();
    this.limit = limit;
    if (wholeGpus && conf.getDouble("spark.task.resource.gpu.amount", 0) < 1) {
      profile = WHOLE_GPU_PROFILES.computeIfAbsent(context, unused -> addWholeGpuProfile());
    } else {
      profile = context.resourceProfileManager().defaultResourceProfile();
    }
  }

  /** What the stage must ask for, if not what every stage gets. */
  Optional<ResourceProfile> ownProfile() {
    return Optional.of(profile)
        .filter(asked -> asked.id() != ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID());
  }

  int count() {
    return context.maxNumConcurrentTasks(profile);
  }

  /**
   * Executors register for some seconds after a session starts. See {@link #await} for {@code
   * whileShort}.
   */
  public int awaitAll(Runnable whileShort) {
    OptionalInt most = most();
    long quiet = most.isPresent() ? 3 * SETTLED_MILLIS : SETTLED_MILLIS;
    await(
        () ->
            count() > 0
                && (count() >= most.orElse(Integer.MAX_VALUE)
                    || millisSinceNewestExecutor() > quiet),
        () -> {
          if (count() == 0) {
            whileShort.run();
          }
        });
    await(Math.max(1, count()), whileShort);
    return count();
  }

  /** {@code whileShort} runs at every poll, once the wait is longer than a usual start. */
  void await(int workers, Runnable whileShort) {
    int most = most().orElse(Integer.MAX_VALUE);
    if (count() < workers && (workers > most || !await(() -> count() >= workers, whileShort))) {
      throw new GradringException(
          "Cannot run "
              + workers
              + " workers: all must run at once, and the cluster has "
              + (workers > most
                  ? "at most " + most + " task slots"
                  : count()
                      + " task slots after "
                      + Timeout.format(limit.duration())
                      + " ("
                      + limit.setting()
                      + ")")
              + ". Use fewer workers, or give Spark more executors, cores or GPUs");
    }
  }

  /** The most that the application's settings allow, where they say. */
  private OptionalInt most() {
    Matcher localCluster = LOCAL_CLUSTER.matcher(context.master());
    if (context.isLocal()) {
      return OptionalInt.of(count());
    } else if (localCluster.matches()) {
      return OptionalInt.of(
          Integer.parseInt(localCluster.group(1))
              * Integer.parseInt(localCluster.group(2))
              / taskCpus());
    } else if (context.master().startsWith("spark://")) {
      return conf.contains("spark.cores.max")
          ? OptionalInt.of(conf.getInt("spark.cores.max", 0) / taskCpus())
          : OptionalInt.empty();
    } else if (conf.contains("spark.executor.instances") && conf.contains("spark.executor.cores")) {
      return OptionalInt.of(
          conf.getInt("spark.executor.instances", 0)
              * (conf.getInt("spark.executor.cores", 1) / taskCpus()));
    }
    return OptionalInt.empty();
  }

  private ResourceProfile addWholeGpuProfile() {
    ResourceProfile whole =
        new ResourceProfileBuilder()
            .require(
                new TaskResourceRequests()
                    .cpus(cpusWithWholeGpu())
                    .resource(ClusterResources.GPU, 1))
            .build();
    context.resourceProfileManager().addResourceProfile(whole);
    return whole;
  }

  /** Where tasks share GPUs, Spark 3 takes 1 to mean one share. So a rank takes the executor. */
  private int cpusWithWholeGpu() {
    if (!context.version().startsWith("3.") || !conf.contains("spark.task.resource.gpu.amount")) {
      return taskCpus();
    }
    if (conf.getInt("spark.executor.resource.gpu.amount", 0) > 1
        || !conf.contains("spark.executor.cores")) {
      throw new GradringException(
          "Cannot give each worker a GPU of its own: Spark "
              + context.version()
              + " shares them out as the application's tasks do. Set"
              + " spark.task.resource.gpu.amount=1, or give each executor one GPU and set"
              + " spark.executor.cores");
    }
    return conf.getInt("spark.executor.cores", 1);
  }

  private int taskCpus() {
    return conf.getInt("spark.task.cpus", 1);
  }

  private long millisSinceNewestExecutor() {
    long newest = context.startTime();
    if (context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster) {
      for (var executors = cluster.getExecutorsWithRegistrationTs().iterator();
          executors.hasNext(); ) {
        newest = Math.max(newest, (Long) executors.next()._2());
      }
    }
    return System.currentTimeMillis() - newest;
  }

  private boolean await(BooleanSupplier condition, Runnable whileShort) {
    long start = System.nanoTime();
    try {
      while (!condition.getAsBoolean()) {
        long waited = (System.nanoTime() - start) / 1_000_000;
        if (waited > limit.duration().toMillis() || context.isStopped()) {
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
}
