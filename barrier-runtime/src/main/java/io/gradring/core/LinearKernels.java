package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;

/** The arithmetic of linear models and their solvers, under the rules of {@link Kernels}. */
public final class LinearKernels {
  private final Tensors tensors;

  private LinearKernels(Tensors tensors) {
    this.tensors = tensors;
  }

  public static LinearKernels of(Communicator communicator) {
    return new LinearKernels(Internals.tensors(communicator));
  }

  /** Y = diag(factors) X. */
  public void scaleRows(Tensor factors, int columns, Tensor x, Tensor y) {
    long rows = factors.count();
    new Launch(tensors, Kernel.SCALE_ROWS, x)
        .word(rows)
        .word(columns)
        .tensor(factors, rows)
        .tensor(x, rows * columns)
        .tensor(y, rows * columns)
        .run();
  }

  /**
   * Takes z plus the one {@code offset} as margins. Adds {@code scale} times their weighted loss to
   * {@code total}, and leaves the slopes of that in z.
   *
   * @param loss the kernel of the logistic, the hinge or the squared loss
   */
  public void marginLoss(
      Kernel loss,
      Tensor offset,
      Tensor labels,
      Tensor weights,
      double scale,
      Tensor z,
      Tensor total) {
    long n = z.count();
    new Launch(tensors, loss, z)
        .word(n)
        .tensor(offset, 1)
        .tensor(labels, n)
        .tensor(weights, n)
        .real(scale)
        .tensor(z, n)
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  /** gradient = scales gradient + l2 x, element by element. Adds half of l2 x² to the total. */
  public void penalise(Tensor scales, Tensor l2, Tensor x, Tensor gradient, Tensor total) {
    elementwise(Kernel.PENALISE, scales, l2, x, gradient).tensor(total, DataType.FLOAT64, 1).run();
  }

  /** Gives the shortest subgradient with the penalty l1 |x|, and adds that penalty to the total. */
  public void steepest(Tensor l1, Tensor x, Tensor gradient, Tensor steepest, Tensor total) {
    elementwise(Kernel.STEEPEST, l1, x, gradient, steepest)
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  /**
   * Moves from x along the direction, but stops a penalised element at zero, and lets it leave zero
   * only downhill. Adds the change that {@code steepest} predicts to the total.
   */
  public void orthantStep(
      Tensor l1,
      Tensor x,
      Tensor steepest,
      Tensor direction,
      double length,
      Tensor to,
      Tensor total) {
    elementwise(Kernel.ORTHANT_STEP, l1, x, steepest, direction)
        .real(length)
        .tensor(to, x.count())
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  private Launch elementwise(Kernel kernel, Tensor... operands) {
    Launch launch = new Launch(tensors, kernel, operands[0]).word(operands[0].count());
    for (Tensor operand : operands) {
      launch.tensor(operand, operands[0].count());
    }
    return launch;
  }
}
