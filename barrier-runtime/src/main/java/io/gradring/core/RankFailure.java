package io.gradring.core;

import io.gradring.GradringException;
import org.jspecify.annotations.Nullable;

/** A failure on one rank, which knows whether it is a cause or only follows from one. */
public final class RankFailure extends GradringException {
  private static final long serialVersionUID = 1;

  /** How much a failure says about why the run ended. */
  public enum Kind {
    /** Something went wrong on this rank. */
    OWN,
    /** Others did not come in time. */
    TIMEOUT,
    /** A peer left or the task was killed, for a reason that lies elsewhere. */
    ECHO
  }

  private final Kind kind;

  public RankFailure(Kind kind, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  public static RankFailure own(String message) {
    return new RankFailure(Kind.OWN, message, null);
  }

  public static RankFailure echo(String message, @Nullable Throwable cause) {
    return new RankFailure(Kind.ECHO, message, cause);
  }

  public Kind kind() {
    return kind;
  }
}
