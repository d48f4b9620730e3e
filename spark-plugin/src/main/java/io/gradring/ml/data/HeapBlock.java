package io.gradring.ml.data;

import io.gradring.ml.sparse.SparseArrays;
import java.util.List;

/** Rows on the heap: dense and row-major, or compressed if there are {@code starts}. */
@SuppressWarnings("ArrayRecordComponent") // Blocks are never compared.
public record HeapBlock(
    int columns, double[] labels, double[] weights, double[] values, int[] starts, int[] indices) {
  boolean isSparse() {
    return starts.length > 0;
  }

  public int rows() {
    return labels.length;
  }

  SparseArrays sparse() {
    return new SparseArrays(columns, starts, indices, values);
  }

  public long bytes() {
    return (long) Double.BYTES * (2L * rows() + values.length)
        + (long) Integer.BYTES * (starts.length + indices.length);
  }

  /** Plain arrays, which every serializer takes with no registration. */
  Object[] toArrays() {
    return new Object[] {new int[] {columns}, labels, weights, values, starts, indices};
  }

  /** What travels in a block's place to say that the input is bad. */
  static Object[] toArrays(BadInputException problem) {
    return new Object[] {problem.getMessage()};
  }

  public static HeapBlock fromArrays(Object[] arrays) throws BadInputException {
    if (arrays[0] instanceof String problem) {
      throw new BadInputException(problem);
    }
    return new HeapBlock(
        ((int[]) arrays[0])[0],
        (double[]) arrays[1],
        (double[]) arrays[2],
        (double[]) arrays[3],
        (int[]) arrays[4],
        (int[]) arrays[5]);
  }

  /** Joins blocks that are all dense or all sparse. */
  static HeapBlock join(List<HeapBlock> blocks) {
    HeapBlock first = blocks.get(0);
    if (blocks.size() == 1) {
      return first;
    }
    int rows = blocks.stream().mapToInt(HeapBlock::rows).sum();
    int entries = blocks.stream().mapToInt(block -> block.values.length).sum();
    HeapBlock joined =
        new HeapBlock(
            first.columns,
            new double[rows],
            new double[rows],
            new double[entries],
            new int[first.isSparse() ? rows + 1 : 0],
            new int[first.isSparse() ? entries : 0]);
    int row = 0;
    int entry = 0;
    for (HeapBlock block : blocks) {
      System.arraycopy(block.labels, 0, joined.labels, row, block.rows());
      System.arraycopy(block.weights, 0, joined.weights, row, block.rows());
      System.arraycopy(block.values, 0, joined.values, entry, block.values.length);
      if (block.isSparse()) {
        System.arraycopy(block.indices, 0, joined.indices, entry, block.indices.length);
        for (int i = 1; i <= block.rows(); i++) {
          joined.starts[row + i] = entry + block.starts[i];
        }
      }
      row += block.rows();
      entry += block.values.length;
    }
    return joined;
  }
}
