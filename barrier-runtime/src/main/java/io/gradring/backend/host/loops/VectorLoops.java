package io.gradring.backend.host.loops;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.NativeLoops;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.KernelLaunch;
import io.gradring.memory.Elements;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The bridge's loops for one instruction set. */
@SuppressWarnings("EnumOrdinal") // The tables are looked up in every call.
final class VectorLoops implements CpuLoops {
  private static final int TYPES = DataType.values().length;

  private final String instructionSet;

  // Filled on first use. Threads that race write the same value.
  private final long[] folds = new long[Op.values().length * TYPES * TYPES];

  private final long[] products = new long[TYPES];
  private final Map<String, Long> kernels = new ConcurrentHashMap<>();

  VectorLoops(String instructionSet) {
    this.instructionSet = instructionSet;
  }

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
    int at = (op.ordinal() * TYPES + type.ordinal()) * TYPES + targetType.ordinal();
    if (folds[at] == 0) {
      String name = op.name().toLowerCase(Locale.ROOT) + "_" + Elements.suffix(type);
      folds[at] = find(type == targetType ? name : name + "_" + Elements.suffix(targetType));
    }
    NativeLoops.fold(folds[at], operands, sources, targets, count, divisor, array);
  }

  @Override
  public void launch(KernelLaunch launch) {
    NativeLoops.run(kernels.computeIfAbsent(launch.symbol(), this::find), launch.words());
  }

  @Override
  public void multiply(
      GemmShape shape, DataType type, long a, long b, double beta, long c, long workspace) {
    if (products[type.ordinal()] == 0) {
      products[type.ordinal()] = find("gemm_" + Elements.suffix(type));
    }
    long[] arguments = {
      shape.m(),
      shape.n(),
      shape.k(),
      a,
      shape.transposedA() ? 1 : shape.k(),
      shape.transposedA() ? shape.m() : 1,
      b,
      shape.transposedB() ? 1 : shape.n(),
      shape.transposedB() ? shape.k() : 1,
      Double.doubleToRawLongBits(beta),
      c,
      workspace
    };
    NativeLoops.run(products[type.ordinal()], arguments);
  }

  @Override
  public String toString() {
    return instructionSet + " loops";
  }

  private long find(String name) {
    return NativeLoops.kernel(instructionSet, name);
  }
}
