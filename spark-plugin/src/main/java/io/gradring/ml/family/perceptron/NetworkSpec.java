package io.gradring.ml.family.perceptron;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.Workload;
import java.io.Serializable;

/**
 * A network, and what all its solvers share.
 *
 * @param layers every width from the input's to the number of classes
 * @param weights those to start from
 * @param regParam of the L2 penalty on the matrices
 * @param patience how many iterations may follow the one that validates best
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record NetworkSpec(
    int[] layers, double[] weights, String features, double regParam, int patience)
    implements Serializable {
  Labels labels() {
    int outputs = layers[layers.length - 1];
    return new Labels(
        outputs, "layers ends with " + outputs + ". Make the last of layers the number of classes");
  }

  /** A step of so many rows takes one product forward, and two back. */
  Workload workload(long rows, int shardedLength) {
    return new Workload(
        3.0 * (double) rows * weights.length / Workload.MULTIPLY_ADDS,
        weights.length,
        shardedLength);
  }

  /** This is a collective call. */
  void checkInput(FitContext context) throws BadInputException {
    if (context.summary().columns() != layers[0]) {
      throw new BadInputException(
          "the column '%s' has vectors of size %d, but layers begins with %d"
              .formatted(features, context.summary().columns(), layers[0]));
    }
    double weight = context.validation().map(rows -> rows.summary().weight()).orElse(1.0);
    if (weight == 0) {
      throw new BadInputException(
          "validationIndicatorCol marks no row that has a weight. Mark some, or leave it unset");
    } else if (Double.isInfinite(weight)) {
      throw new BadInputException("the weights of the validation rows add up to " + weight);
    }
    FeatureScale.check(context, features);
  }
}
