package io.gradring.failure;

import io.gradring.GradringException;
import io.gradring.bridge.BridgeException;
import io.gradring.timing.RankMeter;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Whether a rank may go on. Its first failure ends all of its waits and refuses later calls. */
public final class RankHealth {
  private final int rank;
  private final Supervisor supervisor;
  private final RankMeter meter = new RankMeter();
  private final AtomicReference<@Nullable RankFailure> failure = new AtomicReference<>();

  public RankHealth(int rank, Supervisor supervisor) {
    this.rank = rank;
    this.supervisor = supervisor;
  }

  /** The rank in the whole run. */
  public int rank() {
    return rank;
  }

  public RankMeter meter() {
    return meter;
  }

  public boolean hasFailed() {
    return failure.get() != null;
  }

  /** Throws if the rank has failed or its task has been killed. */
  public void check() {
    RankFailure first = failure.get();
    if (first != null) {
      throw new RankFailure(
          first.kind(), "this rank has already failed: " + first.getMessage(), first);
    }
    if (supervisor.isCancelled()) {
      throw RankFailure.secondary("the task was cancelled", null);
    }
  }

  /** Records that {@code operation} failed, and returns the exception to throw. */
  public RankFailure fail(Object operation, Throwable cause) {
    if (cause instanceof RankFailure described && described == failure.get()) {
      return described;
    }
    RankFailure.Kind kind =
        cause instanceof RankFailure known ? known.kind() : RankFailure.Kind.PRIMARY;
    boolean ours = cause instanceof GradringException || cause instanceof BridgeException;
    String message =
        operation + " failed on rank " + rank + ": " + (ours ? cause.getMessage() : cause);
    RankFailure described =
        new RankFailure(kind, message, cause instanceof RankFailure ? cause.getCause() : cause);
    if (failure.compareAndSet(null, described)) {
      supervisor.failed(described);
    }
    return described;
  }

  /** Ends the waits of threads that outlive the worker, and tells nobody. */
  public void retire() {
    failure.compareAndSet(null, RankFailure.secondary("its worker has returned", null));
  }

  public Supervisor supervisor() {
    return supervisor;
  }
}
