package io.gradring.host;

import io.gradring.DataType;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Elements;
import io.gradring.core.Kernel;

/** One launch of a kernel in plain Java, on the words that kernels.h declares for it. */
final class JavaKernels {
  private final DataType type;
  private final long[] words;

  JavaKernels(DataType type, long[] words) {
    this.type = type;
    this.words = words;
  }

  /** Each step handles one element, or one row. */
  void run(Kernel kernel) {
    for (long i = 0; i < words[0]; i++) {
      switch (kernel) {
        case COMBINE -> set(4, i, real(1) * get(2, i) + (real(3) == 0 ? 0 : real(3) * get(4, i)));
        case FILL -> set(2, i, real(1));
        case DOT -> addToTotal(3, 0, get(1, i) * get(2, i));
        case GATHER_ROWS -> gatherRow(i);
        case BIAS_SIGMOID -> biasSigmoid(i);
        case SIGMOID_BACKWARD -> set(2, i, get(2, i) * get(1, i) * (1 - get(1, i)));
        case SOFTMAX_LOSS -> softmaxLoss(i);
        case ADAM -> adam(i);
      }
    }
  }

  private void gatherRow(long row) {
    long columns = words[1];
    int index = RawMemory.getInt(null, words[4] + row * Integer.BYTES);
    for (long c = 0; c < columns; c++) {
      set(
          5,
          row * columns + c,
          index < 0 || index >= words[3] ? Double.NaN : get(2, index * columns + c));
    }
  }

  private void biasSigmoid(long row) {
    for (long c = 0, at = row * words[1]; c < words[1]; c++, at++) {
      set(3, at, 1 / (1 + Math.exp(-get(3, at) - get(2, c))));
    }
  }

  private void softmaxLoss(long row) {
    double[] logits = new double[(int) words[1]];
    long first = row * logits.length;
    double label = get(3, row);
    double atLabel = Double.NaN;
    int best = 0;
    for (int c = 0; c < logits.length; c++) {
      logits[c] = get(5, first + c) + get(2, c);
      best = logits[c] > logits[best] ? c : best;
      atLabel = c == label ? logits[c] : atLabel;
    }
    double sum = 0;
    for (double logit : logits) {
      sum += Math.exp(logit - logits[best]);
    }
    for (int c = 0; c < logits.length; c++) {
      set(
          5,
          first + c,
          real(4) * (Math.exp(logits[c] - logits[best]) / sum - (c == label ? 1 : 0)));
    }
    addToTotal(6, 0, Math.log(sum) + logits[best] - atLabel);
    addToTotal(6, 1, best == label ? 1 : 0);
  }

  private void adam(long i) {
    double gradient = get(5, i);
    set(6, i, real(2) * get(6, i) + (1 - real(2)) * gradient);
    set(7, i, real(3) * get(7, i) + (1 - real(3)) * gradient * gradient);
    set(8, i, get(8, i) - real(1) * get(6, i) / (Math.sqrt(get(7, i)) + real(4)));
  }

  private double real(int word) {
    return Double.longBitsToDouble(words[word]);
  }

  private double get(int word, long index) {
    return Elements.get(null, words[word] + index * type.bytes(), type);
  }

  private void set(int word, long index, double value) {
    Elements.put(null, words[word] + index * type.bytes(), type, value);
  }

  private void addToTotal(int word, int index, double value) {
    long at = words[word] + (long) index * Double.BYTES;
    Elements.put(null, at, DataType.FLOAT64, Elements.get(null, at, DataType.FLOAT64) + value);
  }
}
