package io.gradring.ml.perceptron;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;

/** A rank's labelled rows, in the backend's memory. A label is a class's number. */
public record Examples(Tensor features, Tensor labels, int columns) {
  public static Examples allocate(Communicator communicator, int rows, int columns) {
    return new Examples(
        communicator.tensor(DataType.FLOAT32, (long) rows * columns),
        communicator.tensor(DataType.FLOAT32, rows),
        columns);
  }

  public int rows() {
    return (int) labels.count();
  }

  public Examples slice(int first, int rows) {
    return new Examples(
        features.slice((long) first * columns, (long) rows * columns),
        labels.slice(first, rows),
        columns);
  }
}
