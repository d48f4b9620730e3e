package io.gradring.ml.linear;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Task;
import java.io.Serializable;

/** A user's loss, which runs on the host. It returns the coefficients and the intercept. */
public record CustomTask(Penalty penalty, BlockLoss loss, boolean smooth) implements Task {
  /** The public {@code Loss}, as this package sees it. */
  public interface BlockLoss extends Serializable {
    void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes);
  }

  @Override
  public double[][] run(Site site) throws BadInput {
    LinearModel model =
        LinearProblem.of(site, penalty, 1, 1, onHost(site.communicator()))
            .minimise(
                LinearModel.ofIntercepts(0),
                smooth ? LineSearch.STRONG_WOLFE : LineSearch.WEAK_WOLFE);
    return new double[][] {model.coefficients(), model.intercepts()};
  }

  private MarginLoss onHost(Communicator communicator) {
    Kernels kernels = Kernels.of(communicator);
    Tensor term = communicator.tensor(DataType.FLOAT64, 1);
    return (chunk, offsets, scale, z, total) -> {
      double offset = read(offsets)[0];
      double[] margins = read(z);
      double[] weights = read(chunk.weights());
      double[] losses = new double[margins.length];
      double[] slopes = new double[margins.length];
      for (int i = 0; i < margins.length; i++) {
        margins[i] += offset;
      }
      loss.evaluate(margins, read(chunk.labels()), losses, slopes);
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

  private static double[] read(Tensor tensor) {
    double[] values = new double[(int) tensor.count()];
    tensor.copyTo(values);
    return values;
  }
}
