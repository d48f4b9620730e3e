package io.gradring.failure;

import io.gradring.GradringException;
import org.jspecify.annotations.Nullable;

/** A failure on one rank, which knows whether it is a cause or only follows from one. */
public final class RankFailure extends GradringException {
  private static final long serialVersionUID = 1;

  /** How much a failure says about why the run ended. */
  public enum Kind {
    /** Something went wrong on this rank. */
    PRIMARY,
    /** Its process was killed from outside, so another attempt may succeed. */
    KILLED,
    /** Others did not come in time. */
    TIMEOUT,
    /** A peer left or the task was killed, for a reason that lies elsewhere. */
    SECONDARY
  }

  private final Kind kind;

  public RankFailure(Kind kind, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  public static RankFailure primary(String message) {
    return new RankFailure(Kind.PRIMARY, message, null);
  }

  /** The failure of a process that has run out of file descriptors. */
  public static RankFailure cannotOpen(String what, Throwable cause) {
    return new RankFailure(
        Kind.PRIMARY,
        "cannot open "
            + what
            + ": "
            + cause.getMessage()
            + ". Raise the executors' limit on open files (ulimit -n), or put fewer ranks in each",
        cause);
  }

  public static RankFailure secondary(String message, @Nullable Throwable cause) {
    return new RankFailure(Kind.SECONDARY, message, cause);
  }

  public Kind kind() {
    return kind;
  }
}
