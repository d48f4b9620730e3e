package io.gradring.ml.rows.storage;

import io.gradring.spark.conf.ExecutorMemory;
import java.util.UUID;
import org.apache.spark.SparkEnv;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.TempLocalBlockId;

/**
 * One rank's part of the heap that Spark's memory manager hands out. It is taken as cached data's
 * is, which may evict older blocks. Execution memory would not do: a request for it can wait for a
 * rank that is itself waiting in a collective.
 */
final class StorageMemory implements AutoCloseable {
  /** Spark cannot evict rows, so other jobs' tasks need some of the pool left to them. */
  static final double MAX_OF_POOL = 0.9;

  private static final ProcessQuota QUOTA = new ProcessQuota();

  private final MemoryManager manager = SparkEnv.get().memoryManager();
  private final ExecutorMemory executor = new ExecutorMemory(SparkEnv.get().conf());
  private final BlockId name = new TempLocalBlockId(UUID.randomUUID());
  private final int ranksInProcess;
  private long processLimit;
  private long held;

  StorageMemory(int ranksInProcess) {
    this.ranksInProcess = ranksInProcess;
    // Reading the input may still sort or join, which must find its own part of the pool.
    this.processLimit = shareOfPool(Math.min(executor.storageFraction(), MAX_OF_POOL));
  }

  /** Allows most of the pool, less what the JVM's ranks need of the heap for their model. */
  void afterLoading(long modelBytes) {
    processLimit = shareOfPool(MAX_OF_POOL) - modelBytes;
  }

  boolean acquire(long bytes) {
    if (held + bytes > processLimit / ranksInProcess || !QUOTA.take(bytes, processLimit)) {
      return false;
    }
    boolean granted = false;
    try {
      granted = manager.acquireStorageMemory(name, bytes, MemoryMode.ON_HEAP);
    } finally {
      QUOTA.release(granted ? 0 : bytes);
    }
    held += granted ? bytes : 0;
    return granted;
  }

  @Override
  public void close() {
    manager.releaseStorageMemory(held, MemoryMode.ON_HEAP);
    QUOTA.release(held);
    held = 0;
  }

  private long shareOfPool(double share) {
    return (long) (share * (double) executor.heapPoolBytes());
  }
}
