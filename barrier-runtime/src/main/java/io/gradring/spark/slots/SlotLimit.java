package io.gradring.spark.slots;

import io.gradring.spark.conf.ClusterResources;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;

/**
 * The most ranks that the application's settings allow, where they say.
 *
 * @param promised whether the cluster is to start them all, unasked
 */
record SlotLimit(int max, boolean promised) {
  private static final SlotLimit UNKNOWN = new SlotLimit(Integer.MAX_VALUE, false);
  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+)\\s*,.*");

  static SlotLimit of(SparkContext context, RankProfile profile) {
    SparkConf conf = context.getConf();
    Matcher localCluster = LOCAL_CLUSTER.matcher(context.master());
    boolean standalone = context.master().startsWith("spark://");
    // YARN and Kubernetes give an executor one core, and a standalone worker all that it has.
    int cores =
        profile.executorCores() > 0
            ? profile.executorCores()
            : standalone || localCluster.matches() ? Integer.MAX_VALUE : 1;
    SlotLimit limit = UNKNOWN;
    if (context.isLocal()) {
      limit = new SlotLimit(context.maxNumConcurrentTasks(profile.resources()), true);
    } else if (localCluster.matches()) {
      int workerCores = Integer.parseInt(localCluster.group(2));
      int each = Math.min(cores, workerCores);
      int gpus =
          profile.executorGpus() > 0
              ? conf.getInt("spark.worker.resource.gpu.amount", Integer.MAX_VALUE)
              : Integer.MAX_VALUE;
      limit =
          new SlotLimit(
              Integer.parseInt(localCluster.group(1))
                  * Math.min(workerCores / each * profile.ranksOn(each), gpus),
              true);
    } else if (standalone && conf.contains("spark.cores.max")) {
      int all = conf.getInt("spark.cores.max", 0);
      limit =
          new SlotLimit(
              profile.executorCores() > 0
                  ? all / cores * profile.ranksOn(cores)
                  : all / profile.taskCpus(),
              false);
    } else if (!standalone
        && conf.contains("spark.executor.instances")
        && !ClusterResources.hasDynamicAllocation(context)) {
      limit =
          new SlotLimit(conf.getInt("spark.executor.instances", 0) * profile.ranksOn(cores), true);
    }
    if (!ClusterResources.hasDynamicAllocation(context)) {
      return limit;
    }
    long executors = conf.getInt("spark.dynamicAllocation.maxExecutors", Integer.MAX_VALUE);
    return new SlotLimit((int) Math.min(limit.max, executors * profile.ranksOn(cores)), false);
  }

  boolean isKnown() {
    return max < Integer.MAX_VALUE;
  }
}
