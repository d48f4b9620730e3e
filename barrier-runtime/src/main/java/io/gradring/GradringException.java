package io.gradring;

import org.jspecify.annotations.Nullable;

/** A collective or a run failed. The message gives the first cause. */
public class GradringException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public GradringException(String message) {
    super(message);
  }

  public GradringException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
