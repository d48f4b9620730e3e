package io.gradring.comm;

import static org.assertj.core.api.Assertions.fail;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/**
 * One collective on seeded values, checked against a plain loop. The values are small whole
 * numbers, so that any order of reduction is exact, with NaNs and infinities among the floats.
 *
 * @param count the elements of one part
 */
public record Case(
    Kind kind, DataType type, Op op, int count, int root, boolean inPlace, long seed) {
  public enum Kind {
    ALL_REDUCE,
    BROADCAST,
    REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    ALL_TO_ALL,
    SEND_RECEIVE;

    boolean hasParts() {
      return this == ALL_GATHER || this == REDUCE_SCATTER || this == ALL_TO_ALL;
    }

    boolean reduces() {
      return this == ALL_REDUCE || this == REDUCE || this == REDUCE_SCATTER;
    }
  }

  private record OnRanks(Case call, int size) {}

  /** Tensors lie this far inside a larger one, so that they are unaligned and an overrun shows. */
  private static final int MARGIN = 3;

  private static final double UNTOUCHED = 77;

  /** The latest reductions, so that ranks in one JVM need not each loop over all the others. */
  private static final Map<OnRanks, double[]> REDUCTIONS = new ConcurrentHashMap<>();

  public void check(Communicator comm) {
    int rank = comm.rank();
    int size = comm.size();
    int whole = count * size;
    int inputs = kind == Kind.REDUCE_SCATTER || kind == Kind.ALL_TO_ALL ? whole : count;
    int outputs = kind == Kind.ALL_GATHER || kind == Kind.ALL_TO_ALL ? whole : count;
    double[] reduced = kind.reduces() ? reduction(size, inputs) : new double[0];
    try (Tensor first = padded(comm, inputs, i -> value(size, rank, i));
        Tensor second =
            padded(
                comm,
                outputs,
                i -> inPlace && i / count == rank ? value(size, rank, i % count) : UNTOUCHED)) {
      Tensor input = first.slice(MARGIN, inputs);
      Tensor output = second.slice(MARGIN, outputs);
      long own = (long) rank * count;
      switch (kind) {
        case ALL_REDUCE -> {
          comm.allReduce(input, op);
          verify(first, i -> reduced[i]);
        }
        case BROADCAST -> {
          comm.broadcast(input, root);
          verify(first, i -> value(size, root, i));
        }
        case REDUCE -> {
          comm.reduce(input, op, root);
          verify(first, i -> rank == root ? reduced[i] : value(size, rank, i));
        }
        case ALL_GATHER -> {
          comm.allGather(inPlace ? output.slice(own, count) : input, output);
          verify(second, i -> value(size, i / count, i % count));
        }
        case REDUCE_SCATTER -> {
          comm.reduceScatter(input, inPlace ? input.slice(own, count) : output, op);
          verify(first, i -> inPlace && i / count == rank ? reduced[i] : value(size, rank, i));
          if (!inPlace) {
            verify(second, i -> reduced[rank * count + i]);
          }
        }
        case ALL_TO_ALL -> {
          comm.allToAll(input, output);
          verify(second, i -> value(size, i / count, rank * count + i % count));
        }
        case SEND_RECEIVE -> {
          int from = Math.floorMod(rank - root, size);
          comm.sendReceive(input, (rank + root) % size, output, from);
          verify(second, i -> value(size, from, i));
        }
      }
    }
  }

  private Tensor padded(Communicator comm, int length, IntToDoubleFunction contents) {
    double[] values = new double[length + 2 * MARGIN];
    Arrays.setAll(
        values,
        i -> i < MARGIN || i >= MARGIN + length ? UNTOUCHED : contents.applyAsDouble(i - MARGIN));
    Tensor tensor = comm.tensor(type, values.length);
    tensor.copyFrom(values);
    return tensor;
  }

  private void verify(Tensor padded, IntToDoubleFunction contents) {
    double[] actual = new double[(int) padded.count()];
    padded.copyTo(actual);
    double tolerance =
        op != Op.AVERAGE
            ? 0
            : switch (type) {
              case FLOAT16 -> 0.02;
              case BFLOAT16 -> 0.15;
              default -> 1e-5;
            };
    for (int i = 0; i < actual.length; i++) {
      double expected =
          i < MARGIN || i >= actual.length - MARGIN
              ? UNTOUCHED
              : contents.applyAsDouble(i - MARGIN);
      if (Double.compare(actual[i], expected) != 0
          && !(Math.abs(actual[i] - expected) <= tolerance)) {
        fail("%s: element %d is %s, not %s", this, i - MARGIN, actual[i], expected);
      }
    }
  }

  private double value(int size, int rank, int index) {
    long hash = (seed * 31 + rank + 1) * 0x9e3779b97f4a7c15L + index * 0xc2b2ae3d27d4eb4fL;
    int draw = (int) (((hash ^ (hash >>> 29)) * 0xbf58476d1ce4e5b9L) >>> 40);
    // Among many ranks most values are small, or every result would be a NaN or be rounded.
    if (kind.reduces() && (draw >> 8) % Math.max(1, size / 8) != 0) {
      return draw % 2 * 2 + (type == DataType.UINT8 ? 1 : -1);
    }
    if (!isInteger() && draw % 97 < 3) {
      return draw % 97 == 0
          ? Double.NaN
          : draw % 97 == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    }
    if (type == DataType.UINT8) {
      return draw % 256;
    }
    return op == Op.PRODUCT ? (draw % 2 * 2 - 1) * (draw % 7 == 0 ? 2 : 1) : draw % 15 - 7;
  }

  private double[] reduction(int size, int length) {
    if (REDUCTIONS.size() > 4) {
      REDUCTIONS.clear();
    }
    return REDUCTIONS.computeIfAbsent(
        new OnRanks(this, size),
        first -> IntStream.range(0, length).mapToDouble(i -> reduced(size, i)).toArray());
  }

  private double reduced(int size, int index) {
    double result = value(size, 0, index);
    for (int rank = 1; rank < size; rank++) {
      double next = value(size, rank, index);
      result =
          wrapped(
              switch (op) {
                case MIN -> Double.isNaN(result) || next < result ? next : result;
                case MAX -> Double.isNaN(result) || next > result ? next : result;
                case PRODUCT -> result * next;
                default -> result + next;
              });
    }
    return op != Op.AVERAGE
        ? result
        : isInteger() ? (double) (long) (result / size) : result / size;
  }

  private double wrapped(double value) {
    return type == DataType.INT8
        ? (byte) (long) value
        : type == DataType.UINT8 ? (double) ((long) value & 0xff) : value;
  }

  private boolean isInteger() {
    return type.name().contains("INT");
  }
}
