package io.gradring.backend.host.loops;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.NativeLoops;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.KernelLaunch;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The host's arithmetic on raw memory. Any thread may use it. */
public interface CpuLoops {
  /** All that this machine runs, the fastest last. */
  static List<CpuLoops> available() {
    List<CpuLoops> all = new ArrayList<>(List.of(new JavaLoops()));
    if (NativeLibrary.isLoaded()) {
      NativeLoops.instructionSets().forEach(name -> all.add(new VectorLoops(name)));
    }
    return all;
  }

  static CpuLoops fastest() {
    List<CpuLoops> all = available();
    return all.get(all.size() - 1);
  }

  /**
   * As {@link NativeLoops#fold}, where a negative operand is an offset into the array's elements.
   * The two types are the same, or a half type and float32.
   */
  void fold(
      DataType type,
      DataType targetType,
      Op op,
      long operands,
      int sources,
      int targets,
      long count,
      int divisor,
      @Nullable Object array);

  void launch(KernelLaunch launch);

  /** {@code workspace} holds {@link NativeLoops#GEMM_WORKSPACE_BYTES}. */
  void multiply(
      GemmShape shape, DataType type, long a, long b, double beta, long c, long workspace);
}
