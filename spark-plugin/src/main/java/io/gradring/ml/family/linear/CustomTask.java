package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.RowForm;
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
  public RowForm rowForm() {
    return RowForm.of(Labels.REAL);
  }

  @Override
  public PendingFit<LinearModel> begin(FitContext context) {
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
