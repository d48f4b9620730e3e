package io.gradring.ml.family.pca;

import io.gradring.GradringException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Diagonalises a symmetric tridiagonal matrix by implicit QR steps with Wilkinson's shift. It keeps
 * the rotations, and applies them only to the eigenvectors that are wanted. LAPACK finds a few
 * eigenvectors by inverse iteration, which fails where many eigenvalues are equal, as those of
 * one-hot or constant columns are.
 */
final class TridiagonalQr {
  private static final double EPSILON = Math.ulp(1.0) / 2;

  /** An eigenvalue takes about two. */
  private static final int MAX_STEPS_EACH = 30;

  /** The cosine and sine of each of one step's rotations, which turn rows from {@code first} on. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Step(int first, double[] rotations) {}

  private final double[] diagonal;
  private final double[] offDiagonal;
  private final List<Step> steps = new ArrayList<>();

  /** The places of the eigenvalues, from the largest down. */
  private final int[] order;

  /** Overwrites both arrays. */
  TridiagonalQr(double[] diagonal, double[] offDiagonal) {
    this.diagonal = diagonal;
    this.offDiagonal = offDiagonal;
    diagonalise();
    this.order =
        IntStream.range(0, diagonal.length)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> -diagonal[i]))
            .mapToInt(Integer::intValue)
            .toArray();
  }

  double[] largestValues(int k) {
    return Arrays.stream(order, 0, k).mapToDouble(i -> diagonal[i]).toArray();
  }

  /** Each vector is a column. */
  double[][] largestVectors(int k, Runnable watch) {
    double[][] vectors = new double[diagonal.length][k];
    for (int j = 0; j < k; j++) {
      vectors[order[j]][j] = 1;
    }
    for (int number = steps.size() - 1; number >= 0; number--) {
      watch.run();
      Step step = steps.get(number);
      double[] rotations = step.rotations();
      for (int i = rotations.length / 2 - 1; i >= 0; i--) {
        rotate(
            rotations[2 * i],
            rotations[2 * i + 1],
            vectors[step.first() + i],
            vectors[step.first() + i + 1]);
      }
    }
    return vectors;
  }

  private void diagonalise() {
    double negligible = EPSILON * Arrays.stream(diagonal).map(Math::abs).max().orElseThrow();
    for (int last = diagonal.length - 1; last > 0; ) {
      int first = last;
      while (first > 0 && Math.abs(offDiagonal[first - 1]) > negligible) {
        first--;
      }
      if (first == last) {
        last--;
      } else if (steps.size() < MAX_STEPS_EACH * diagonal.length) {
        steps.add(step(first, last));
      } else {
        throw new GradringException(
            "Cannot find the principal components: the QR iteration did not converge");
      }
    }
  }

  /** Each rotation clears the element outside the band that the one before it made. */
  private Step step(int first, int last) {
    double half = (diagonal[last - 1] - diagonal[last]) / 2;
    double corner = offDiagonal[last - 1];
    double shift =
        diagonal[last] - corner * corner / (half + Math.copySign(Math.hypot(half, corner), half));
    double[] rotations = new double[2 * (last - first)];
    double x = diagonal[first] - shift;
    double bulge = offDiagonal[first];
    for (int i = first; i < last; i++) {
      double length = Math.sqrt(x * x + bulge * bulge);
      double cosine = length == 0 ? 1 : x / length;
      double sine = length == 0 ? 0 : bulge / length;
      if (i > first) {
        offDiagonal[i - 1] = length;
      }
      double mixed = sine * (diagonal[i + 1] - diagonal[i]) + 2 * cosine * offDiagonal[i];
      diagonal[i] += sine * mixed;
      diagonal[i + 1] -= sine * mixed;
      x = cosine * mixed - offDiagonal[i];
      offDiagonal[i] = x;
      if (i + 1 < last) {
        bulge = sine * offDiagonal[i + 1];
        offDiagonal[i + 1] *= cosine;
      }
      rotations[2 * (i - first)] = cosine;
      rotations[2 * (i - first) + 1] = sine;
    }
    return new Step(first, rotations);
  }

  private static void rotate(double cosine, double sine, double[] upper, double[] lower) {
    for (int j = 0; j < upper.length; j++) {
      double above = upper[j];
      double below = lower[j];
      upper[j] = cosine * above - sine * below;
      lower[j] = sine * above + cosine * below;
    }
  }
}
