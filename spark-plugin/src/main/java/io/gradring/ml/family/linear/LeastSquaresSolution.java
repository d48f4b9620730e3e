package io.gradring.ml.family.linear;

/**
 * A linear regression.
 *
 * @param inverseDiagonal what MLlib's summary takes standard errors from, or one zero where there
 *     are none
 * @param scale of the errors under the Huber loss, or else 1
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record LeastSquaresSolution(LinearModel linear, double[] inverseDiagonal, double scale)
    implements LinearSolution {
  public LeastSquaresSolution(LinearModel linear, double[] inverseDiagonal) {
    this(linear, inverseDiagonal, 1);
  }

  public LeastSquaresSolution(LinearModel linear, double scale) {
    this(linear, new double[] {0}, scale);
  }

  public LeastSquaresSolution(LinearModel linear) {
    this(linear, 1);
  }

  public static LeastSquaresSolution constant(int columns, double label) {
    return new LeastSquaresSolution(new LinearModel(new double[columns], new double[] {label}));
  }
}
