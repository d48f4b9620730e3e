package io.gradring.bridge;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The host's vector loops, which the bridge holds once for each instruction set. */
public final class NativeLoops {
  /** What a matrix product needs for its packed block. */
  public static final int GEMM_WORKSPACE_BYTES = 256 * 1024;

  private static final List<String> INSTRUCTION_SETS = List.of("baseline", "avx2", "avx512");

  private NativeLoops() {}

  /** The instruction sets that this CPU runs, the fastest last. */
  public static List<String> instructionSets() {
    NativeLibrary.require();
    return INSTRUCTION_SETS.subList(0, instructionSetCount());
  }

  /** Returns the handle of a kernel, a fold or a product, such as {@code sum_f32}. */
  public static long kernel(String instructionSet, String name) {
    long kernel = find(instructionSet, name);
    if (kernel == 0) {
      throw new BridgeException("the bridge has no kernel " + name + " for " + instructionSet);
    }
    return kernel;
  }

  public static native void run(long kernel, long[] arguments);

  /**
   * Runs a fold. {@code operands} is a table of addresses, sources first, in which a negative entry
   * is the complement of a byte offset into the elements of {@code array}. The call overwrites the
   * table.
   */
  public static native void fold(
      long kernel,
      long operands,
      int sources,
      int targets,
      long count,
      int divisor,
      @Nullable Object array);

  private static native int instructionSetCount();

  private static native long find(String instructionSet, String name);
}
