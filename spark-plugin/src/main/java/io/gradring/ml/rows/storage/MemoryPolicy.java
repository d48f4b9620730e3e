package io.gradring.ml.rows.storage;

import com.sun.management.OperatingSystemMXBean;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.MemoryLimits;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.conf.ExecutorMemory;
import io.gradring.spark.conf.Settings;
import java.io.IOException;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;

/**
 * Gives each rank of a fit its budget. Rows get half of what is free, and the solver and the
 * collectives the rest.
 *
 * @param asked the user's own budget, or 0
 */
public record MemoryPolicy(long asked, long driverHeap) implements Serializable {
  /** Even on a full host: chunks then keep their usual size, and mini-batches a useful window. */
  private static final long MIN_RANK_BYTES = 16 << 20;

  /** Runs on the driver. */
  public static MemoryPolicy of(Settings settings) {
    return new MemoryPolicy(settings.get(Settings.DATA_MEMORY), Runtime.getRuntime().maxMemory());
  }

  /** The bytes of rows that a worker can keep in memory, or 0 if the driver cannot tell. */
  public long bytesPerWorker(SparkContext context) {
    ExecutorMemory executor = new ExecutorMemory(context.getConf());
    if (asked > 0 || !executor.hasContainer() || ClusterResources.hasGpus(context)) {
      return asked;
    }
    int ranks = executor.taskSlots();
    long storage = (long) (StorageMemory.MAX_OF_POOL * (double) executor.heapPoolBytes());
    return (forRows(executor.freeBytes(Long.MAX_VALUE, 1, 0), ranks) + storage) / ranks;
  }

  /** Runs on a rank. */
  public RowBudget budget(InternalCommunicator communicator) throws IOException {
    if (asked > 0) {
      return RowBudget.exactly(asked);
    }
    MemoryLimits limits = communicator.memoryLimits();
    int ranks = communicator.processSize();
    return limits.onHost()
        ? RowBudget.ofHost(forRows(freeOnHost(), ranks), ranks)
        : RowBudget.ofDevice(limits.freeBytes() / 2);
  }

  /** What to change so that no rows go to a file. */
  public String remedy(SparkContext context) {
    if (asked > 0) {
      return "Raise or unset " + Settings.DATA_MEMORY.key();
    }
    return context.isLocal()
        ? "Raise spark.driver.memory, or use a larger machine"
        : "Raise spark.executor.memory, or use more executors";
  }

  private static long forRows(long freeBytes, int ranks) {
    return Math.max(freeBytes / 2, ranks * MIN_RANK_BYTES);
  }

  private long freeOnHost() throws IOException {
    SparkEnv env = SparkEnv.get();
    ExecutorMemory executor = new ExecutorMemory(env.conf());
    long visible =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
    if (executor.isLocal() || executor.hasContainer()) {
      return executor.freeBytes(visible, 1, 0);
    }
    HostProcesses host = HostProcesses.find(env);
    return executor.freeBytes(visible, host.executors(), host.hasDriver() ? driverHeap : 0);
  }
}
