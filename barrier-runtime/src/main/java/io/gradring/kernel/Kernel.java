package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.bridge.gpu.KernelModule;

/**
 * One launch of a kernel, as a record of its arguments. The record is the kernel's only declaration
 * in Java, and lives beside the code that uses it.
 *
 * <p>The record and its components are named as in the native source, in camel case. A component is
 * a {@code long}, a {@code double}, or a {@link Tensor} marked {@link Operand}. The first counts
 * the kernel's items: its elements or its rows.
 */
public interface Kernel {
  int BLOCK_THREADS = KernelModule.BLOCK_THREADS;
  int WARP_THREADS = 32;

  /**
   * Computes one item on host memory, through {@link HostElements}. This serves a jar without the
   * native bridge, and is the reference that tests hold the native forms to.
   */
  void runInJava(long item);

  /** How many of a GPU's blocks would have work. By default a thread takes an item. */
  default long usefulBlocks(long items) {
    return (items + BLOCK_THREADS - 1) / BLOCK_THREADS;
  }

  /** Whether the native source compiles it for this element type. */
  default boolean takes(DataType type) {
    return type == DataType.FLOAT32 || type == DataType.FLOAT64;
  }

  /** A kernel in which a whole block takes an item. */
  interface BlockPerItem extends Kernel {
    @Override
    default long usefulBlocks(long items) {
      return items;
    }
  }

  /** A kernel whose items are the rows of a matrix, of which short ones share a block. */
  interface OverMatrix extends Kernel {
    long rowLength();

    @Override
    default long usefulBlocks(long rows) {
      long threads = Long.highestOneBit(2 * Math.max(1, Math.min(rowLength(), BLOCK_THREADS)) - 1);
      return (rows * threads + BLOCK_THREADS - 1) / BLOCK_THREADS;
    }
  }

  /** A kernel that has no form in Java, since the host does its work in another way. */
  interface GpuOnly extends Kernel {
    @Override
    default void runInJava(long item) {
      throw new UnsupportedOperationException(
          "Cannot run " + getClass().getSimpleName() + " on the host: it is only for GPUs");
    }
  }
}
