package io.gradring.ml.run.task;

/**
 * Roughly what one step of a fit asks of all its workers.
 *
 * @param operations in the time that a core takes to read one float64 from memory
 * @param gradientLength what every worker sends, however many there are
 * @param shardedLength that of the solver's vectors, of which each worker holds its share
 */
public record Workload(double operations, double gradientLength, double shardedLength) {
  /** The multiply-adds of a matrix product in one operation's time. */
  public static final double MULTIPLY_ADDS = 8;

  /** The solver's own, for each coefficient. */
  private static final double SOLVER_OPERATIONS = 10;

  /** A pass of a model with {@code width} coefficients for each feature. */
  public static Workload perFeature(InputSize input, double width) {
    double elements = (double) input.bytes() / Double.BYTES;
    // Sparse rows may leave most columns out.
    double used = Math.min(input.columns(), elements) * width;
    return new Workload(
        elements * Math.max(1, 2 * width / MULTIPLY_ADDS) + SOLVER_OPERATIONS * used,
        used,
        input.columns() * width);
  }

  /**
   * A pass with so many multiply-adds for each element of the rows, after which so many numbers are
   * sent.
   */
  public static Workload products(InputSize input, double multiplyAdds, double sent) {
    double elements = (double) input.bytes() / Double.BYTES;
    return new Workload(elements * Math.max(1, multiplyAdds / MULTIPLY_ADDS), sent, 0);
  }
}
