package io.gradring.ml.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.data.Tensors;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.loss.MarginLoss;
import io.gradring.ml.solution.LinearModel;
import io.gradring.ml.solver.LineSearch;
import java.io.Serializable;

/** A user's loss, which runs on the host. */
public record CustomTask(Penalty penalty, BlockLoss loss, boolean smooth)
    implements LinearTask<LinearModel> {
  /** The public {@code Loss}, as this package sees it. */
  public interface BlockLoss extends Serializable {
    void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    LinearProblem.arrange(rows, summary, config, 1);
  }

  @Override
  public Solving<LinearModel> begin(FitContext context) {
    return LinearProblem.of(context, penalty, 1, 1, onHost(context.communicator()))
        .minimise(
            LinearModel.ofIntercepts(0), smooth ? LineSearch.STRONG_WOLFE : LineSearch.WEAK_WOLFE);
  }

  private MarginLoss onHost(InternalCommunicator communicator) {
    Kernels kernels = communicator.kernels();
    Tensor term = communicator.tensor(DataType.FLOAT64, 1);
    return (offsets, labels, rowWeights, scale, z, total) -> {
      double offset = Tensors.toDoubles(offsets)[0];
      double[] margins = Tensors.toDoubles(z);
      double[] weights = Tensors.toDoubles(rowWeights);
      double[] losses = new double[margins.length];
      double[] slopes = new double[margins.length];
      for (int i = 0; i < margins.length; i++) {
        margins[i] += offset;
      }
      loss.evaluate(margins, Tensors.toDoubles(labels), losses, slopes);
      double sum = 0;
      for (int i = 0; i < margins.length; i++) {
        sum += weights[i] * losses[i];
        slopes[i] *= scale * weights[i];
      }
      z.copyFrom(slopes);
      term.copyFrom(new double[] {sum});
      kernels.combine(scale, term, 1, total);
    };
  }
}
