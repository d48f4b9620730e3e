package io.gradring.ml.rows;

import io.gradring.Tensor;

/** Copies whole tensors to the heap. */
public final class Tensors {
  private Tensors() {}

  public static double[] toDoubles(Tensor tensor) {
    double[] values = new double[Math.toIntExact(tensor.count())];
    tensor.copyTo(values);
    return values;
  }

  public static int[] toInts(Tensor tensor) {
    int[] values = new int[Math.toIntExact(tensor.count())];
    tensor.copyTo(values);
    return values;
  }
}
