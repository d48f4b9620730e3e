package io.gradring.core;

import io.gradring.DataType;
import io.gradring.bridge.CudaKernels;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The kernels in kernels.h. The first argument of each counts its elements or its rows. */
public enum Kernel {
  COMBINE,
  SCALE,
  MULTIPLY_ELEMENTS,
  ADD_SCALED,
  FILL,
  DOT,
  FROM_FLOAT64,
  TO_FLOAT64,
  GATHER_ROWS,
  BIAS_SIGMOID,
  SIGMOID_BACKWARD,
  SOFTMAX_LOSS,
  DECIDE_STEP,
  CLIP,
  RESTORE,
  DESCEND,
  MOMENTUM,
  ADAM,
  PAIR_SUMS,
  ADASUM,
  TO_FLOAT16,
  TO_BFLOAT16,
  FROM_FLOAT16,
  FROM_BFLOAT16,
  COUNT_DIGITS,
  CHOOSE_DIGIT,
  COUNT_SELECTED,
  EXTRACT,
  ADD_ENTRIES,
  SPARSE_PRODUCT,
  SPARSE_TRANSPOSED_PRODUCT,
  SPARSE_GRAM,
  TILED_PRODUCT,
  ADD_CARRIES,
  GRAM_BY_COLUMN,
  SCALE_ROWS,
  LOGISTIC_LOSS,
  HINGE_LOSS,
  SQUARED_LOSS,
  PENALISE,
  STEEPEST,
  ORTHANT_STEP;

  /** As in dialect.h. */
  static final int BLOCK_THREADS = CudaKernels.BLOCK_THREADS;

  /** The names of the kernels in the PTX. */
  public static List<String> gpuSymbols() {
    return Arrays.stream(values())
        .filter(kernel -> !kernel.isOnlyForCpus())
        .flatMap(
            kernel -> Arrays.stream(DataType.values()).filter(kernel::takes).map(kernel::symbol))
        .toList();
  }

  boolean takes(DataType type) {
    if (this == DECIDE_STEP) {
      return type == DataType.FLOAT64;
    }
    return Elements.isHalf(type) ? this == PAIR_SUMS || this == ADASUM : !Elements.isInteger(type);
  }

  /** How many of a GPU's blocks would have work. */
  public long usefulBlocks(long[] arguments) {
    long threadsEach =
        switch (this) {
          case GATHER_ROWS, BIAS_SIGMOID, SCALE_ROWS, TILED_PRODUCT, ADD_CARRIES, GRAM_BY_COLUMN ->
              BLOCK_THREADS;
          case SOFTMAX_LOSS -> Kernels.softmaxThreads(arguments[1]);
          default -> 1;
        };
    // Each block clears and merges a histogram, which should be the lesser part of its work.
    long perBlock = this == COUNT_DIGITS ? 16 * BLOCK_THREADS : BLOCK_THREADS;
    return (arguments[0] * threadsEach + perBlock - 1) / perBlock;
  }

  private boolean isOnlyForCpus() {
    return this == SPARSE_PRODUCT || this == SPARSE_TRANSPOSED_PRODUCT || this == SPARSE_GRAM;
  }

  /** The name in the native source, such as {@code adam_f32}. */
  public String symbol(DataType type) {
    return name().toLowerCase(Locale.ROOT) + "_" + Elements.suffix(type);
  }
}
