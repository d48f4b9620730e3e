package io.gradring.ml.family.linear;

import java.io.Serializable;

/** A row of coefficients for each intercept. As a start, no coefficients stand for zeros. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record LinearModel(double[] coefficients, double[] intercepts)
    implements LinearSolution, Serializable {
  @Override
  public LinearModel linear() {
    return this;
  }

  public static LinearModel ofIntercepts(double... intercepts) {
    return new LinearModel(new double[0], intercepts);
  }
}
