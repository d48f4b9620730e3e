package io.gradring.core;

import io.gradring.DataType;
import java.util.Locale;

/** The kernels in kernels.h. The first argument of each counts its elements or its rows. */
public enum Kernel {
  COMBINE,
  SCALE,
  MULTIPLY_ELEMENTS,
  ADD_SCALED,
  FILL,
  DOT,
  GATHER_ROWS,
  BIAS_SIGMOID,
  SIGMOID_BACKWARD,
  SOFTMAX_LOSS,
  MOMENTUM,
  ADAM,
  PAIR_SUMS,
  ADASUM,
  TO_FLOAT16,
  TO_BFLOAT16,
  FROM_FLOAT16,
  FROM_BFLOAT16,
  COUNT_CLEARING,
  EXTRACT,
  ADD_ENTRIES,
  SPARSE_PRODUCT,
  SPARSE_TRANSPOSED_PRODUCT,
  SPARSE_GRAM,
  SCALE_ROWS,
  LOGISTIC_LOSS,
  HINGE_LOSS,
  SQUARED_LOSS,
  PENALISE,
  STEEPEST,
  ORTHANT_STEP;

  boolean takesHalves() {
    return this == PAIR_SUMS || this == ADASUM;
  }

  /** Whether a GPU gives each row a block, rather than each element a thread. */
  public boolean takesBlockPerRow() {
    return this == GATHER_ROWS || this == BIAS_SIGMOID || this == SCALE_ROWS;
  }

  /** The name in the native source, such as {@code adam_f32}. */
  public String symbol(DataType type) {
    return name().toLowerCase(Locale.ROOT) + "_" + Elements.suffix(type);
  }
}
