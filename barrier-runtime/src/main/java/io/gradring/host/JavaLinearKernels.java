package io.gradring.host;

import static io.gradring.DataType.INT32;

import io.gradring.core.Kernel;

/** One row's or one element's step of the kernels in linear_kernels.h and sparse_kernels.h. */
final class JavaLinearKernels {
  private JavaLinearKernels() {}

  static void product(Words a, long row) {
    for (long k = 0, width = a.word(4); k < width; k++) {
      double sum = 0;
      for (long e = start(a, row); e < start(a, row + 1); e++) {
        sum += a.get(3, e) * a.get(5, index(a, e) * width + k);
      }
      a.set(6, row * width + k, sum);
    }
  }

  static void transposedProduct(Words a, long row) {
    for (long k = 0, width = a.word(4); k < width; k++) {
      for (long e = start(a, row); e < start(a, row + 1); e++) {
        long at = index(a, e) * width + k;
        a.set(6, at, a.get(6, at) + a.get(3, e) * a.get(5, row * width + k));
      }
    }
  }

  static void gram(Words a, long row) {
    for (long i = start(a, row); i < start(a, row + 1); i++) {
      for (long j = start(a, row); j < start(a, row + 1); j++) {
        long at = index(a, i) * a.word(4) + index(a, j);
        a.set(6, at, a.get(6, at) + a.get(5, row) * a.get(3, i) * a.get(3, j));
      }
    }
  }

  static void scaleRow(Words a, long row) {
    for (long at = row * a.word(1); at < (row + 1) * a.word(1); at++) {
      a.set(4, at, a.get(2, row) * a.get(3, at));
    }
  }

  static void marginLoss(Kernel kernel, Words a, long i) {
    double weight = a.real(4) * a.get(3, i);
    double label = a.get(2, i);
    double margin = weight > 0 ? a.get(5, i) + a.get(1, 0) : 0;
    double loss;
    double slope;
    if (kernel == Kernel.LOGISTIC_LOSS) {
      loss = Math.log1p(Math.exp(-Math.abs(margin))) + Math.max(margin, 0) - label * margin;
      slope = 1 / (1 + Math.exp(-margin)) - label;
    } else if (kernel == Kernel.HINGE_LOSS) {
      loss = Math.max(0, 1 - (2 * label - 1) * margin);
      slope = loss > 0 ? 1 - 2 * label : 0;
    } else {
      slope = margin - label;
      loss = slope * slope / 2;
    }
    a.set(5, i, weight * slope);
    a.addToTotal(6, 0, weight * loss);
  }

  static void penalise(Words a, long i) {
    double pull = a.get(2, i) * a.get(3, i);
    a.set(4, i, a.get(1, i) * a.get(4, i) + pull);
    a.addToTotal(5, 0, pull * a.get(3, i) / 2);
  }

  static void steepest(Words a, long i) {
    double l1 = a.get(1, i);
    double x = a.get(2, i);
    double gradient = a.get(3, i);
    double shrunk = Math.signum(gradient) * Math.max(0, Math.abs(gradient) - l1);
    a.set(4, i, x == 0 ? shrunk : gradient + Math.signum(x) * l1);
    a.addToTotal(5, 0, l1 * Math.abs(x));
  }

  static void orthantStep(Words a, long i) {
    double x = a.get(2, i);
    double moved = x + a.real(5) * a.get(4, i);
    double side = Math.signum(x != 0 ? x : -a.get(3, i));
    a.set(6, i, a.get(1, i) == 0 || side * moved > 0 ? moved : 0);
    a.addToTotal(7, 0, a.get(3, i) * (a.get(6, i) - x));
  }

  private static long start(Words a, long row) {
    return a.getInteger(1, row, INT32);
  }

  private static long index(Words a, long entry) {
    return a.getInteger(2, entry, INT32);
  }
}
