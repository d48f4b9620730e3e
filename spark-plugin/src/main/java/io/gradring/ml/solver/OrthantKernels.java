package io.gradring.ml.solver;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in orthant_kernels.h, with which OWL-QN handles the penalty l1 |x|. */
final class OrthantKernels {
  private OrthantKernels() {}

  /** Gives the shortest subgradient, and adds the penalty to the total. */
  record Steepest(
      long n,
      @Operand(count = "n") Tensor l1,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor steepest,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double penalty = get(l1, i);
      double at = get(x, i);
      double slope = get(gradient, i);
      double shrunk = Math.signum(slope) * Math.max(0, Math.abs(slope) - penalty);
      set(steepest, i, at == 0 ? shrunk : slope + Math.signum(at) * penalty);
      add(total, 0, penalty * Math.abs(at));
    }
  }

  /**
   * Moves from x along the direction, but stops a penalised element at zero, and lets it leave zero
   * only downhill. Adds the change that {@code steepest} predicts to the total.
   */
  record OrthantStep(
      long n,
      @Operand(count = "n") Tensor l1,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor steepest,
      @Operand(count = "n") Tensor direction,
      double length,
      @Operand(count = "n") Tensor to,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double from = get(x, i);
      double moved = from + length * get(direction, i);
      double side = Math.signum(from != 0 ? from : -get(steepest, i));
      set(to, i, get(l1, i) == 0 || side * moved > 0 ? moved : 0);
      add(total, 0, get(steepest, i) * (get(to, i) - from));
    }
  }
}
