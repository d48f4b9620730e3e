package io.gradring;

/** How the ranks' values are combined, element by element. Integers wrap around on overflow. */
public enum Op {
  SUM,
  /** Floats are scaled before they are added. Integers are divided afterwards, toward zero. */
  AVERAGE,
  /** A NaN loses to any number. */
  MIN,
  /** A NaN loses to any number. */
  MAX,
  PRODUCT,
  /**
   * Adaptive summation of whole tensors: orthogonal ones add, and equal ones average. It is for an
   * allreduce of floats; see {@code spark.gradring.adasum}.
   */
  ADASUM
}
