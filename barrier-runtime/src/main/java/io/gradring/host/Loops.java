package io.gradring.host;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.NativeLoops;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The host's arithmetic on raw memory. Any thread may use it. */
public interface Loops {
  /** All that this machine runs, the fastest last. */
  static List<Loops> available() {
    List<Loops> all = new ArrayList<>(List.of(new JavaLoops()));
    if (NativeLibrary.isLoaded()) {
      NativeLoops.instructionSets().forEach(name -> all.add(new VectorLoops(name)));
    }
    return all;
  }

  static Loops fastest() {
    List<Loops> all = available();
    return all.get(all.size() - 1);
  }

  /**
   * As {@link NativeLoops#fold}, where a negative operand is an offset into the array's elements.
   */
  void fold(
      DataType type,
      Op op,
      long operands,
      int sources,
      int targets,
      long count,
      int divisor,
      @Nullable Object array);

  void launch(Kernel kernel, DataType type, long[] arguments);

  /** {@code workspace} holds {@link NativeLoops#GEMM_WORKSPACE_BYTES}. */
  void multiply(Product shape, DataType type, long a, long b, double beta, long c, long workspace);
}
