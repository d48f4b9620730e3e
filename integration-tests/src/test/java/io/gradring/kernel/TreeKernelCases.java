package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.commons.lang3.ArrayUtils;

/** Runs the kernels of trees on seeded rows in each form, and keeps what they leave. */
record TreeKernelCases(InternalCommunicator comm, Random random, BiConsumer<String, Tensor> keep) {
  private static final int COLUMNS = 5;
  private static final int COUNT_BITS = 5;

  /** Nodes 3 to 6 are the leaves. Node 2 splits on a set of categories. */
  private static final int[] RULES = {
    1, 2, 1, 4, 0, 3, 0, ~1, 5, 0, 1 << 30, 3, 0, 1 << 30, 4, 0, 1 << 30, 5, 0, 1 << 30, 6
  };

  void run(int rows) {
    for (int binBytes : new int[] {1, 2, 4}) {
      // The histograms then take one window of a GPU's shared memory, several, or too many.
      int bins = binBytes == 1 ? 40 : binBytes == 2 ? 3000 : 300;
      Object[] binned = binned(rows, binBytes, bins);
      Tensor members = members(rows, 4);
      launch("RouteRows", binned, ints(RULES), ints(random.ints(2 + bins / 32).toArray()), members);
      keep.accept("routed rows " + binBytes, sorted(members));
      histograms(binned, bins, members, 0, false);
      histograms(binned, bins, members, 0, true);
      histograms(binned, bins, members, 3, false);
      histograms(binned, bins, members, 2, true);
    }
    subtraction();
    boosting(rows);
  }

  /** The arguments that both kernels begin with. */
  private Object[] binned(int rows, int binBytes, int bins) {
    ByteBuffer entries =
        ByteBuffer.allocate(rows * COLUMNS * binBytes).order(ByteOrder.nativeOrder());
    int[] starts = new int[rows + 1];
    for (int row = 0; row < rows; row++) {
      for (int column = 0; column < COLUMNS; column++) {
        int bin = random.nextInt(random.nextBoolean() ? 6 : bins);
        if (binBytes == 1) {
          entries.put((byte) bin);
        } else if (binBytes == 2) {
          entries.putShort((short) bin);
        } else if (random.nextBoolean()) {
          entries.putInt(column * bins + bin);
        }
      }
      starts[row + 1] = entries.position() / binBytes;
    }
    DeviceTensor bytes = comm.tensor(DataType.UINT8, entries.capacity());
    bytes.writeBytes(0, entries.array());
    return new Object[] {
      (long) rows,
      (long) rows,
      (long) COLUMNS,
      (long) binBytes,
      binBytes == 4 ? ints(starts) : null,
      bytes,
      ints(IntStream.rangeClosed(0, COLUMNS).map(column -> column * bins).toArray()),
      ints(random.ints(COLUMNS, 0, 6).toArray())
    };
  }

  /** The leaves have all columns, no histogram, two columns and none. */
  private void histograms(
      Object[] binned, int bins, Tensor members, int classes, boolean weighted) {
    int rows = (int) members.count();
    int stats = classes == 0 ? 4 : classes + (weighted ? 1 : 0);
    IntStream.Builder lists = IntStream.builder();
    int[] slots = new int[14];
    Arrays.fill(slots, -1);
    int first = 12;
    int end = first;
    int start = 0;
    Map<Integer, int[]> columns =
        Map.of(3, new int[] {0, 1, 2, 3, 4}, 5, new int[] {1, 3}, 6, new int[0]);
    for (int node : new int[] {3, 5, 6}) {
      int[] own = columns.get(node);
      lists.add(own.length).add(1 + own.length * bins);
      IntStream.range(0, own.length).forEach(i -> lists.add(own[i]).add(1 + i * bins));
      slots[2 * node] = end;
      slots[2 * node + 1] = start;
      start += 2 + 2 * own.length;
      end += (1 + own.length * bins) * stats;
    }
    Tensor histograms = comm.tensor(DataType.INT64, end);
    launch(
        "AddHistograms",
        binned,
        members,
        ints(slots),
        ints(lists.build().toArray()),
        doubles(
            classes == 0
                ? random.doubles(rows, -2, 2)
                : random.ints(rows, 0, classes).asDoubleStream()),
        weighted ? doubles(random.doubles(rows)) : null,
        (long) classes,
        (long) stats,
        0x1p33,
        0x1p32,
        0x1p31,
        (long) first,
        (long) end - first,
        histograms);
    keep.accept("histograms " + binned[2] + " " + classes + " " + weighted, histograms);
  }

  private void subtraction() {
    for (int words : new int[] {3, 700}) {
      Tensor parents = comm.tensor(DataType.INT64, 2L * words);
      Tensor children = comm.tensor(DataType.INT64, 4L * words);
      parents.copyFrom(random.longs(2L * words, 0, 1L << 40).toArray());
      children.copyFrom(random.longs(4L * words, 0, 1L << 40).toArray());
      Tensor places = ints(IntStream.of(1, 0, 1, 0, 3, 2).map(node -> node * words).toArray());
      launch("SubtractHistograms", new Object[0], 2L, (long) words, places, parents, children);
      keep.accept("derived histograms " + words, children);
    }
  }

  private void boosting(int rows) {
    Object[] count = {(long) rows};
    Tensor members = members(rows, 7 << COUNT_BITS);
    Tensor predictions = doubles(random.doubles(rows, -20, 20));
    launch("AddLeaves", count, doubles(random.doubles(7)), 1L, members, predictions);
    keep.accept("boosted predictions", predictions);
    keep.accept("boosted members", members);
    for (long variant = 0; variant < 8; variant++) {
      Tensor targets = comm.tensor(DataType.FLOAT64, rows);
      Tensor totals = doubles(random.doubles(2));
      launch(
          "SetTargets",
          count,
          variant / 2,
          0.5,
          doubles(random.ints(rows, 0, 2).mapToDouble(label -> 2 * label - 1)),
          variant % 2 == 0 ? null : doubles(random.doubles(rows)),
          variant < 2 ? null : predictions,
          targets,
          totals);
      keep.accept("targets " + variant, targets);
      keep.accept("product of targets " + variant, totals);
    }
  }

  private void launch(String kernel, Object[] first, Object... more) {
    comm.kernels().launch(DeclaredKernels.create(kernel, ArrayUtils.addAll(first, more)));
  }

  /** One for each row, with a node and count below the bound. */
  private Tensor members(int rows, int bound) {
    Tensor tensor = comm.tensor(DataType.INT64, rows);
    tensor.copyFrom(
        LongStream.range(0, rows)
            .map(at -> (rows - 1 - at) << 32 | random.nextInt(bound))
            .toArray());
    return tensor;
  }

  /** The host groups members by node, and a GPU leaves them where they are. */
  private Tensor sorted(Tensor members) {
    long[] values = new long[(int) members.count()];
    members.copyTo(values);
    Arrays.sort(values);
    Tensor tensor = comm.tensor(DataType.INT64, values.length);
    tensor.copyFrom(values);
    return tensor;
  }

  private Tensor ints(int[] values) {
    Tensor tensor = comm.tensor(DataType.INT32, values.length);
    tensor.copyFrom(values);
    return tensor;
  }

  private Tensor doubles(DoubleStream drawn) {
    double[] values = drawn.toArray();
    Tensor tensor = comm.tensor(DataType.FLOAT64, values.length);
    tensor.copyFrom(values);
    return tensor;
  }
}
