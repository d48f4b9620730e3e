package io.gradring.backend.gpu;

/** Says whether the results of collectives that were queued on a stream may reach the host. */
public interface QueuedResults {
  /** Returns once all ranks are known to have queued the same calls. */
  void confirm();

  /**
   * Follows a wait for a stream. A collective's kernel also ends on an error, with a wrong result.
   */
  void checkResults();
}
