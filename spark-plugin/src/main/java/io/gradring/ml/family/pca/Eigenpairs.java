package io.gradring.ml.family.pca;

import org.apache.commons.math3.util.MathArrays;

/** The largest eigenvalues of a symmetric matrix, in falling order, and a unit vector for each. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Eigenpairs(double[] values, double[][] vectors) {
  /** Fixes each vector's sign, in place, so that its largest element is positive. */
  Eigenpairs withFixedSigns() {
    for (double[] vector : vectors) {
      double largest = 0;
      for (double element : vector) {
        largest = Math.abs(element) > Math.abs(largest) ? element : largest;
      }
      MathArrays.scaleInPlace(largest < 0 ? -1 : 1, vector);
    }
    return this;
  }
}
