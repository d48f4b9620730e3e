package io.gradring.core;

/** Whoever watches over a rank. Any of the rank's threads may call it, and it must not block. */
public interface Supervisor {
  boolean isCancelled();

  /** Says, about once a second, that the rank is still waiting in {@code operation}. */
  void stalled(String operation, long waitedNanos);

  void report(Progress progress);

  /** Gives the rank's first failure, as it happens. */
  void failed(RankFailure failure);
}
