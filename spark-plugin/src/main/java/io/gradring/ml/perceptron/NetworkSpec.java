package io.gradring.ml.perceptron;

import io.gradring.ml.data.BadInputException;
import io.gradring.ml.fit.FitContext;
import java.io.Serializable;

/** Every width from the input's to the number of classes, and the weights to start from. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record NetworkSpec(int[] layers, double[] weights, String features) implements Serializable {
  void checkInput(FitContext context) throws BadInputException {
    if (context.summary().columns() != layers[0]) {
      throw new BadInputException(
          "the column '%s' has vectors of size %d, but layers begins with %d"
              .formatted(features, context.summary().columns(), layers[0]));
    }
  }
}
