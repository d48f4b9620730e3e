package io.gradring.failure;

import io.gradring.Progress;
import io.gradring.snapshot.SnapshotStore;
import java.util.Map;
import java.util.Optional;

/**
 * Where a rank sends its progress and its failure: the driver, or a test. Any of the rank's threads
 * may call it, and it does not block.
 */
public interface Supervisor {
  boolean isCancelled();

  /** Says, about once a second, that the rank is still waiting in {@code operation}. */
  void stalled(String operation, long waitedNanos);

  void report(Progress progress);

  /** Passes on what a worker's own process printed. This one waits, so that output is paced. */
  default void printed(boolean isError, String text) {}

  /** Returns once every rank has called it. This one waits, up to the start's limit. */
  default void awaitAllRanks() {}

  /** Calls the run's own service on the driver. This one waits, up to the start's limit. */
  default byte[] request(byte[] request) {
    throw new UnsupportedOperationException("This run has no driver");
  }

  /** The driver's Hadoop settings. This one waits, up to the start's limit. */
  Map<String, String> fileSystemSettings();

  /** Empty, on every rank, where the cluster gives no notice. */
  default Optional<DecommissionNotices> decommissionNotices() {
    return Optional.empty();
  }

  /** What this JVM keeps for the run's next attempt. Empty, on every rank, if there can be none. */
  default Optional<SnapshotStore> snapshots() {
    return Optional.empty();
  }

  /** Gives the rank's first failure, as it happens. */
  void failed(RankFailure failure);

  /**
   * Waits a few seconds at most for that report to arrive, ahead of anything that follows from it.
   */
  void awaitReport();
}
