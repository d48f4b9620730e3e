package io.gradring.backend.host.loops;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.RawMemory;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.KernelLaunch;
import io.gradring.memory.Elements;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Plain loops, for a jar without the native bridge. Folds give the same bits as the bridge's. */
final class JavaLoops implements CpuLoops {
  @Override
  public void fold(
      DataType type,
      DataType targetType,
      Op op,
      long operands,
      int sources,
      int targets,
      long count,
      int divisor,
      @Nullable Object array) {
    Object[] arrays = new Object[sources + targets];
    long[] starts = new long[sources + targets];
    for (int k = 0; k < starts.length; k++) {
      long operand = RawMemory.getLong(operands + (long) k * Long.BYTES);
      arrays[k] = operand < 0 ? array : null;
      starts[k] =
          operand < 0 ? RawMemory.firstElement(Objects.requireNonNull(array)) + ~operand : operand;
    }
    for (long i = 0; i < count; i++) {
      long at = i * type.bytes();
      if (Elements.isInteger(type)) {
        foldInteger(type, op, arrays, starts, sources, at, divisor);
      } else {
        double value = foldReal(type, op, arrays, starts, sources, at, divisor);
        for (int k = sources; k < starts.length; k++) {
          Elements.put(arrays[k], starts[k] + i * targetType.bytes(), targetType, value);
        }
      }
    }
  }

  @Override
  public void launch(KernelLaunch launch) {
    launch.runInJava();
  }

  @Override
  public void multiply(
      GemmShape shape, DataType type, long a, long b, double beta, long c, long workspace) {
    double[] right = new double[Math.multiplyExact(shape.k(), shape.n())];
    Arrays.setAll(
        right,
        at ->
            get(
                b,
                type,
                shape.transposedB() ? at % shape.n() * (long) shape.k() + at / shape.n() : at));
    double[] row = new double[shape.n()];
    for (long i = 0; i < shape.m(); i++) {
      long first = i * shape.n();
      Arrays.setAll(row, j -> beta == 0 ? 0 : beta * get(c, type, first + j));
      for (int p = 0; p < shape.k(); p++) {
        double left =
            get(a, type, shape.transposedA() ? p * (long) shape.m() + i : i * shape.k() + p);
        for (int j = 0, from = p * row.length; j < row.length; j++) {
          row[j] += left * right[from + j];
        }
      }
      Elements.convert(
          row,
          RawMemory.firstElement(row),
          DataType.FLOAT64,
          null,
          c + first * type.bytes(),
          type,
          row.length);
    }
  }

  @Override
  public String toString() {
    return "plain Java loops";
  }

  private static double get(long matrix, DataType type, long index) {
    return Elements.get(null, matrix + index * type.bytes(), type);
  }

  private static void foldInteger(
      DataType type, Op op, Object[] arrays, long[] starts, int sources, long at, int divisor) {
    long value = Elements.getInteger(arrays[0], starts[0] + at, type);
    for (int k = 1; k < sources; k++) {
      long next = Elements.getInteger(arrays[k], starts[k] + at, type);
      value =
          switch (op) {
            case MIN -> Math.min(value, next);
            case MAX -> Math.max(value, next);
            case PRODUCT -> value * next;
            default -> value + next;
          };
    }
    for (int k = sources; k < starts.length; k++) {
      Elements.putInteger(arrays[k], starts[k] + at, type, value);
      if (op == Op.AVERAGE) {
        long wrapped = Elements.getInteger(arrays[k], starts[k] + at, type);
        Elements.putInteger(arrays[k], starts[k] + at, type, wrapped / divisor);
      }
    }
  }

  private static double foldReal(
      DataType type, Op op, Object[] arrays, long[] starts, int sources, long at, int divisor) {
    double share = op == Op.AVERAGE ? rounded(1.0 / divisor, type) : 1;
    double value = rounded(share * Elements.get(arrays[0], starts[0] + at, type), type);
    for (int k = 1; k < sources; k++) {
      double next = rounded(share * Elements.get(arrays[k], starts[k] + at, type), type);
      value =
          switch (op) {
            case MIN -> next < value || Double.isNaN(value) ? next : value;
            case MAX -> next > value || Double.isNaN(value) ? next : value;
            case PRODUCT -> rounded(value * next, type);
            default -> rounded(value + next, type);
          };
    }
    return value;
  }

  /** Rounds to the accumulator's precision. */
  private static double rounded(double value, DataType type) {
    return type == DataType.FLOAT64 ? value : (float) value;
  }
}
