package io.gradring.ml.perceptron;

import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.Task.Site;
import java.io.Serializable;

/** Every width from the input's to the number of classes, and the weights to start from. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Network(int[] layers, double[] weights, String features) implements Serializable {
  void checkInput(Site site) throws BadInput {
    if (site.summary().columns() != layers[0]) {
      throw new BadInput(
          "the column '%s' has vectors of size %d, but layers begins with %d"
              .formatted(features, site.summary().columns(), layers[0]));
    }
  }
}
