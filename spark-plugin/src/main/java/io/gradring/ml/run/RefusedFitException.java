package io.gradring.ml.run;

/** Gradring cannot fit these parameters or rows. MLlib may. */
public final class RefusedFitException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  private final String reason;

  RefusedFitException(String estimator, String reason) {
    super("Cannot fit " + estimator + ": " + reason);
    this.reason = reason;
  }

  public String reason() {
    return reason;
  }
}
