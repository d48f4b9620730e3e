package io.gradring.benchmarks.gpu;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.InputSpec.Labels;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Rows for both sides of a comparison: the blocks, so many times over. Each repeat has memory of
 * its own on the GPU, and saves only the time to draw it.
 */
record GeneratedRows(int columns, List<Block> blocks, int repeats) {
  static final int BLOCK_ENTRIES = 1 << 20;

  /** Dense and row-major, or compressed if there are {@code starts}. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Block(double[] labels, double[] values, int[] starts, int[] indices) {
    static Block dense(double[] labels, double[] values) {
      return new Block(labels, values, new int[0], new int[0]);
    }

    boolean isSparse() {
      return starts.length > 0;
    }

    int[] lengths() {
      return IntStream.range(0, labels.length).map(row -> starts[row + 1] - starts[row]).toArray();
    }

    /** The model's last element is the intercept. */
    double margin(int row, double[] model) {
      int columns = model.length - 1;
      int first = isSparse() ? starts[row] : row * columns;
      int end = isSparse() ? starts[row + 1] : first + columns;
      double margin = model[columns];
      for (int entry = first; entry < end; entry++) {
        margin += values[entry] * model[isSparse() ? indices[entry] : entry - first];
      }
      return margin;
    }
  }

  /** Uniform about 0, and exact in float32, so that every precision has the same numbers. */
  static double[] draw(SplittableRandom random, int count, double deviation) {
    double[] values = new double[count];
    double width = deviation * Math.sqrt(12);
    Arrays.setAll(values, i -> (float) ((random.nextDouble() - 0.5) * width));
    return values;
  }

  /** So many distinct dense rows of variance 1, with labels of 0. */
  static GeneratedRows noise(int columns, int distinct, int repeats) {
    SplittableRandom random = new SplittableRandom(1);
    int most = BLOCK_ENTRIES / columns;
    List<Block> blocks =
        IntStream.iterate(distinct, left -> left > 0, left -> left - most)
            .map(left -> Math.min(left, most))
            .mapToObj(count -> Block.dense(new double[count], draw(random, count * columns, 1)))
            .toList();
    return new GeneratedRows(columns, blocks, repeats);
  }

  String shape() {
    return String.format(Locale.ROOT, "%,d × %,d", count(), columns);
  }

  long count() {
    return repeats * blocks.stream().mapToLong(block -> block.labels().length).sum();
  }

  long entries() {
    return repeats * blocks.stream().mapToLong(block -> block.values().length).sum();
  }

  /** As a fit does, once Spark has packed its rows. See {@link InputSpec} for {@code stack}. */
  DataSummary load(InternalCommunicator comm, RowStore rows, int classes, int stack)
      throws BadInputException {
    Iterator<Object[]> packed =
        Collections.nCopies(repeats, blocks).stream()
            .flatMap(List::stream)
            .map(this::pack)
            .iterator();
    return TestRows.load(comm, packed, new Labels(classes, ""), stack, rows);
  }

  private Object[] pack(Block block) {
    double[] weights = DoubleStream.generate(() -> 1).limit(block.labels().length).toArray();
    return HeapBlock.toArrays(
        List.of(
            HeapBlock.of(
                columns,
                block.labels(),
                weights,
                block.values(),
                block.starts(),
                block.indices())));
  }
}
