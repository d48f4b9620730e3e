package io.gradring.ml.linear;

/**
 * {@code inverseDiagonal} is what MLlib's summary takes standard errors from, or one zero where
 * there are none.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record LeastSquaresSolution(LinearModel linear, double[] inverseDiagonal) {
  LeastSquaresSolution(LinearModel linear) {
    this(linear, new double[] {0});
  }
}
