package io.gradring.host;

import static io.gradring.DataType.BFLOAT16;
import static io.gradring.DataType.FLOAT16;
import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;

import io.gradring.core.Kernel;

/** The kernels in plain Java, on the words that kernels.h declares for each. */
final class JavaKernels {
  private JavaKernels() {}

  /** Each step handles one element, or one row. */
  static void run(Kernel kernel, Words a) {
    for (long i = 0; i < a.word(0); i++) {
      switch (kernel) {
        case COMBINE ->
            a.set(4, i, a.real(1) * a.get(2, i) + (a.real(3) == 0 ? 0 : a.real(3) * a.get(4, i)));
        case SCALE -> a.set(2, i, a.real(1) * a.get(2, i));
        case MULTIPLY_ELEMENTS -> a.set(3, i, a.get(1, i) * a.get(2, i));
        case ADD_SCALED -> a.set(4, i, a.get(1, i) + a.real(2) * a.get(3, i));
        case FILL -> a.set(2, i, a.real(1));
        case DOT -> a.addToTotal(3, 0, a.get(1, i) * a.get(2, i));
        case GATHER_ROWS -> gatherRow(a, i);
        case BIAS_SIGMOID -> biasSigmoid(a, i);
        case SIGMOID_BACKWARD -> a.set(2, i, a.get(2, i) * a.get(1, i) * (1 - a.get(1, i)));
        case SOFTMAX_LOSS -> softmaxLoss(a, i);
        case FROM_FLOAT64 -> a.set(2, i, a.get(1, i, FLOAT64));
        case TO_FLOAT64 ->
            a.set(
                3,
                i,
                FLOAT64,
                a.get(1, i) + (a.real(2) == 0 ? 0 : a.real(2) * a.get(3, i, FLOAT64)));
        case DECIDE_STEP -> JavaStepKernels.decide(a);
        case CLIP, RESTORE, DESCEND, MOMENTUM, ADAM -> JavaStepKernels.follow(kernel, a, i);
        case PAIR_SUMS -> JavaWireKernels.pairSums(a, i);
        case ADASUM -> JavaWireKernels.adasum(a, i);
        case TO_FLOAT16 -> a.set(3, i, FLOAT16, (float) (a.real(1) * a.get(2, i)));
        case TO_BFLOAT16 -> a.set(3, i, BFLOAT16, (float) (a.real(1) * a.get(2, i)));
        case FROM_FLOAT16 -> a.set(2, i, a.get(1, i, FLOAT16));
        case FROM_BFLOAT16 -> a.set(2, i, a.get(1, i, BFLOAT16));
        case COUNT_DIGITS -> JavaWireKernels.countDigit(a, i);
        case CHOOSE_DIGIT -> JavaWireKernels.chooseDigit(a);
        case COUNT_SELECTED -> a.addToTotal(3, 0, JavaWireKernels.isSelected(a, i) ? 1 : 0);
        case EXTRACT -> JavaWireKernels.extract(a, i);
        case ADD_ENTRIES -> JavaWireKernels.addEntry(a, i);
        case SPARSE_PRODUCT -> JavaLinearKernels.product(a, i);
        case SPARSE_TRANSPOSED_PRODUCT -> JavaLinearKernels.transposedProduct(a, i);
        case SPARSE_GRAM -> JavaLinearKernels.gram(a, i);
        case TILED_PRODUCT, ADD_CARRIES, GRAM_BY_COLUMN ->
            throw new IllegalArgumentException(
                "Cannot " + kernel + ": only a GPU's rows have tiles");
        case SCALE_ROWS -> JavaLinearKernels.scaleRow(a, i);
        case LOGISTIC_LOSS, HINGE_LOSS, SQUARED_LOSS -> JavaLinearKernels.marginLoss(kernel, a, i);
        case PENALISE -> JavaLinearKernels.penalise(a, i);
        case STEEPEST -> JavaLinearKernels.steepest(a, i);
        case ORTHANT_STEP -> JavaLinearKernels.orthantStep(a, i);
      }
    }
  }

  private static void gatherRow(Words a, long row) {
    long columns = a.word(1);
    long index = a.getInteger(4, row, INT32);
    boolean exists = index >= 0 && index < a.word(3);
    for (long c = 0; c < columns; c++) {
      a.set(5, row * columns + c, exists ? a.get(2, index * columns + c) : Double.NaN);
    }
  }

  private static void biasSigmoid(Words a, long row) {
    for (long c = 0, at = row * a.word(1); c < a.word(1); c++, at++) {
      a.set(3, at, 1 / (1 + Math.exp(-a.get(3, at) - a.get(2, c))));
    }
  }

  private static void softmaxLoss(Words a, long row) {
    double[] logits = new double[(int) a.word(1)];
    long first = row * logits.length;
    double label = a.get(3, row);
    double weight = a.real(5) * a.get(4, row);
    double atLabel = Double.NaN;
    int best = 0;
    for (int c = 0; c < logits.length; c++) {
      logits[c] = weight > 0 ? a.get(6, first + c) + a.get(2, c) : 0;
      best = logits[c] > logits[best] ? c : best;
      atLabel = c == label ? logits[c] : atLabel;
    }
    double sum = 0;
    for (double logit : logits) {
      sum += Math.exp(logit - logits[best]);
    }
    for (int c = 0; c < logits.length; c++) {
      double probability = Math.exp(logits[c] - logits[best]) / sum;
      a.set(6, first + c, weight * (probability - (c == label ? 1 : 0)));
    }
    a.addToTotal(7, 0, weight * (Math.log(sum) + logits[best] - atLabel));
  }
}
