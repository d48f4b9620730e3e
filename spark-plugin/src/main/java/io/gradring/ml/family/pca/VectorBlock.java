package io.gradring.ml.family.pca;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import java.util.Arrays;
import java.util.List;

/**
 * A few long vectors in the backend's memory, as the columns of a matrix. Small matrices are on the
 * heap, with an array for each vector that they make.
 */
final class VectorBlock implements AutoCloseable {
  final int width;
  final Tensor values;
  private final InternalCommunicator communicator;
  private final int length;

  /** A block of zeros. */
  VectorBlock(InternalCommunicator communicator, int length, int width) {
    this.communicator = communicator;
    this.length = length;
    this.width = width;
    this.values = communicator.privateTensor(DataType.FLOAT64, (long) length * width);
  }

  /** The combinations of all the blocks' vectors that the {@code coefficients} give. */
  static VectorBlock combine(List<VectorBlock> blocks, double[][] coefficients) {
    VectorBlock sum =
        new VectorBlock(blocks.get(0).communicator, blocks.get(0).length, coefficients.length);
    int first = 0;
    for (VectorBlock block : blocks) {
      sum.add(1, block, coefficients, first);
      first += block.width;
    }
    return sum;
  }

  /** Adds combinations of the other's vectors, whose coefficients start at {@code first}. */
  void add(double factor, VectorBlock other, double[][] coefficients, int first) {
    if (width == 0 || other.width == 0) {
      return;
    }
    double[] part = new double[width * other.width];
    Arrays.setAll(part, at -> factor * coefficients[at % width][first + at / width]);
    try (Tensor small = communicator.privateTensor(DataType.FLOAT64, part.length)) {
      small.copyFrom(part);
      communicator
          .kernels()
          .multiply(GemmShape.of(length, width, other.width), other.values, small, 1, values);
    }
  }

  /** The dot products of each vector here with each of the other's. */
  double[][] dots(VectorBlock other) {
    double[] all = new double[width * other.width];
    if (all.length > 0) {
      try (Tensor small = communicator.privateTensor(DataType.FLOAT64, all.length)) {
        communicator
            .kernels()
            .multiply(
                GemmShape.of(width, other.width, length).withTransposedA(),
                values,
                other.values,
                0,
                small);
        small.copyTo(all);
      }
    }
    double[][] dots = new double[width][];
    Arrays.setAll(dots, j -> Arrays.copyOfRange(all, j * other.width, (j + 1) * other.width));
    return dots;
  }

  @Override
  public void close() {
    values.close();
  }
}
