package io.gradring.spark.conf;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.network.util.JavaUtils;

/** What Spark's own settings give to the executors. */
public final class ClusterResources {
  /** The name of Spark's resource. */
  public static final String GPU = "gpu";

  private static final long LEAST_OVERHEAD_MIB = 384;

  private ClusterResources() {}

  /** Local mode assigns no resources, whatever the settings say. */
  public static boolean hasGpus(SparkContext context) {
    return !context.isLocal()
        && context.getConf().getInt("spark.executor.resource.gpu.amount", 0) > 0;
  }

  /** Whether the executors are on the driver's machine. */
  public static boolean isOnThisMachine(SparkContext context) {
    return context.master().startsWith("local");
  }

  /** Spark then refuses barrier stages. */
  public static boolean hasDynamicAllocation(SparkContext context) {
    return !context.isLocal()
        && context.getConf().getBoolean("spark.dynamicAllocation.enabled", false);
  }

  /** The bytes of rows that a rank may keep in memory, or 0 to let it look at its machine. */
  public static long dataMemory(SparkContext context, Settings settings) {
    SparkConf conf = context.getConf();
    long asked = settings.get(Settings.DATA_MEMORY);
    if (asked > 0 || !conf.get("spark.master").equals("yarn") || hasGpus(context)) {
      return asked;
    }
    // YARN kills an executor past a limit that the executor itself cannot see.
    double share =
        conf.getDouble("spark.executor.memoryOverheadFactor", 0.1)
            * (double) conf.getSizeAsMb("spark.executor.memory", "1g");
    String overhead =
        conf.get(
            "spark.executor.memoryOverhead",
            Long.toString(Math.max(LEAST_OVERHEAD_MIB, (long) share)));
    int ranks =
        Math.max(1, conf.getInt("spark.executor.cores", 1) / conf.getInt("spark.task.cpus", 1));
    return (JavaUtils.byteStringAsMb(overhead) << 20) / 2 / ranks;
  }
}
