package io.gradring.ml.rows.input;

import io.gradring.ml.rows.sparse.SparseArrays;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Rows of one group on the heap: dense and row-major, or compressed if there are {@code starts}.
 * The last two arrays are empty where the input has no such column.
 */
@SuppressWarnings("ArrayRecordComponent") // Blocks are never compared.
public record HeapBlock(
    int columns,
    int group,
    double[] labels,
    double[] weights,
    double[] values,
    int[] starts,
    int[] indices,
    double[] offsets,
    double[] scoreWeights) {
  private static final int ARRAYS = 8;

  /** A block in group 0, with no offsets. */
  public static HeapBlock of(
      int columns,
      double[] labels,
      double[] weights,
      double[] values,
      int[] starts,
      int[] indices) {
    return new HeapBlock(
        columns, 0, labels, weights, values, starts, indices, new double[0], new double[0]);
  }

  static HeapBlock empty(int columns) {
    return of(columns, new double[0], new double[0], new double[0], new int[0], new int[0]);
  }

  public boolean isSparse() {
    return starts.length > 0;
  }

  public int rows() {
    return labels.length;
  }

  /** Where the row's entries begin among the values. */
  public int start(int row) {
    return isSparse() ? starts[row] : row * columns;
  }

  public SparseArrays sparse() {
    return new SparseArrays(columns, starts, indices, values);
  }

  public long bytes() {
    return (long) Double.BYTES
            * (2L * rows() + values.length + offsets.length + scoreWeights.length)
        + (long) Integer.BYTES * (starts.length + indices.length);
  }

  /** Plain arrays, which every serializer takes with no registration. */
  public static Object[] toArrays(List<HeapBlock> blocks) {
    return blocks.stream()
        .flatMap(
            block ->
                Stream.<Object>of(
                    new int[] {block.columns, block.group},
                    block.labels,
                    block.weights,
                    block.values,
                    block.starts,
                    block.indices,
                    block.offsets,
                    block.scoreWeights))
        .toArray();
  }

  /** What travels in the blocks' place to say that the input is bad. */
  public static Object[] toArrays(BadInputException problem) {
    return new Object[] {problem.getMessage()};
  }

  public static List<HeapBlock> fromArrays(Object[] arrays) throws BadInputException {
    if (arrays[0] instanceof String problem) {
      throw new BadInputException(problem);
    }
    List<HeapBlock> blocks = new ArrayList<>();
    for (int at = 0; at < arrays.length; at += ARRAYS) {
      int[] header = (int[]) arrays[at];
      blocks.add(
          new HeapBlock(
              header[0],
              header[1],
              (double[]) arrays[at + 1],
              (double[]) arrays[at + 2],
              (double[]) arrays[at + 3],
              (int[]) arrays[at + 4],
              (int[]) arrays[at + 5],
              (double[]) arrays[at + 6],
              (double[]) arrays[at + 7]));
    }
    return blocks;
  }

  /** Joins blocks of one group that are all dense or all sparse. */
  public static HeapBlock join(List<HeapBlock> blocks) {
    HeapBlock first = blocks.get(0);
    if (blocks.size() == 1) {
      return first;
    }
    double[] labels = join(blocks, HeapBlock::labels);
    double[] values = join(blocks, HeapBlock::values);
    int[] starts = new int[first.isSparse() ? labels.length + 1 : 0];
    int[] indices = new int[first.isSparse() ? values.length : 0];
    int row = 0;
    for (HeapBlock block : first.isSparse() ? blocks : List.<HeapBlock>of()) {
      int entry = starts[row];
      System.arraycopy(block.indices, 0, indices, entry, block.indices.length);
      for (int i = 1; i <= block.rows(); i++) {
        starts[row + i] = entry + block.starts[i];
      }
      row += block.rows();
    }
    return new HeapBlock(
        first.columns,
        first.group,
        labels,
        join(blocks, HeapBlock::weights),
        values,
        starts,
        indices,
        join(blocks, HeapBlock::offsets),
        join(blocks, HeapBlock::scoreWeights));
  }

  private static double[] join(List<HeapBlock> blocks, Function<HeapBlock, double[]> part) {
    DoubleBuffer joined =
        DoubleBuffer.allocate(blocks.stream().map(part).mapToInt(array -> array.length).sum());
    blocks.stream().map(part).forEach(joined::put);
    return joined.array();
  }
}
