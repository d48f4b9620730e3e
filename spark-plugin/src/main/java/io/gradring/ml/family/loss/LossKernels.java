package io.gradring.ml.family.loss;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in loss_kernels.h. {@link MarginLoss} says what they compute. */
final class LossKernels {
  private LossKernels() {}

  /** A loss of one margin for each row. A row of weight 0 has no effect. */
  private interface MarginKernel extends Kernel {
    Tensor offset();

    Tensor labels();

    Tensor weights();

    double scale();

    Tensor z();

    Tensor total();

    double loss(double margin, double label);

    double slope(double margin, double label);

    @Override
    default void runInJava(long i) {
      double weight = scale() * get(weights(), i);
      double label = get(labels(), i);
      double margin = weight > 0 ? get(z(), i) + get(offset(), 0) : 0;
      set(z(), i, weight * slope(margin, label));
      add(total(), 0, weight * loss(margin, label));
    }
  }

  record LogisticLoss(
      long n,
      @Operand(count = "1") Tensor offset,
      @Operand(count = "n") Tensor labels,
      @Operand(count = "n") Tensor weights,
      double scale,
      @Operand(count = "n") Tensor z,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements MarginKernel {
    @Override
    public double loss(double margin, double label) {
      return Math.log1p(Math.exp(-Math.abs(margin))) + Math.max(margin, 0) - label * margin;
    }

    @Override
    public double slope(double margin, double label) {
      return 1 / (1 + Math.exp(-margin)) - label;
    }
  }

  record HingeLoss(
      long n,
      @Operand(count = "1") Tensor offset,
      @Operand(count = "n") Tensor labels,
      @Operand(count = "n") Tensor weights,
      double scale,
      @Operand(count = "n") Tensor z,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements MarginKernel {
    @Override
    public double loss(double margin, double label) {
      return Math.max(0, 1 - (2 * label - 1) * margin);
    }

    @Override
    public double slope(double margin, double label) {
      return loss(margin, label) > 0 ? 1 - 2 * label : 0;
    }
  }

  record SquaredLoss(
      long n,
      @Operand(count = "1") Tensor offset,
      @Operand(count = "n") Tensor labels,
      @Operand(count = "n") Tensor weights,
      double scale,
      @Operand(count = "n") Tensor z,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements MarginKernel {
    @Override
    public double loss(double margin, double label) {
      return (margin - label) * (margin - label) / 2;
    }

    @Override
    public double slope(double margin, double label) {
      return margin - label;
    }
  }

  /**
   * A {@link FormulaLoss} of dense rows, with its slopes by the model. The rows are cut into tiles,
   * which are dealt to the stripes in turn. Each stripe gets a row of {@code slopes}.
   */
  record DenseLoss(
      long stripes,
      long rows,
      long columns,
      long tileRows,
      long threadsInDot,
      long formula,
      @Operand(count = "rows * columns") Tensor x,
      @Operand(count = "columns + 1") Tensor model,
      @Operand(count = "rows") Tensor labels,
      @Operand(count = "rows") Tensor weights,
      double scale,
      @Operand(count = "stripes * columns + stripes") Tensor slopes,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel.GpuOnly, Kernel.BlockPerItem {}

  /**
   * {@code threads} is how many of a GPU's threads share a row: part of a warp, or a whole block.
   */
  record SoftmaxLoss(
      long rows,
      long columns,
      @Operand(count = "columns") Tensor bias,
      @Operand(count = "rows") Tensor labels,
      @Operand(count = "rows") Tensor weights,
      double scale,
      @Operand(count = "rows * columns") Tensor z,
      @Operand(count = "1", type = FLOAT64) Tensor total,
      long threads)
      implements Kernel {
    SoftmaxLoss(Tensor bias, Tensor labels, Tensor weights, double scale, Tensor z, Tensor total) {
      this(
          labels.count(),
          bias.count(),
          bias,
          labels,
          weights,
          scale,
          z,
          total,
          threadsPerRow(bias.count()));
    }

    @Override
    public long usefulBlocks(long items) {
      return Kernel.super.usefulBlocks(items * threads);
    }

    @Override
    public void runInJava(long row) {
      double[] logits = new double[(int) columns];
      double label = get(labels, row);
      double weight = scale * get(weights, row);
      double atLabel = Double.NaN;
      int best = 0;
      for (int c = 0; c < columns; c++) {
        logits[c] = weight > 0 ? get(z, row * columns + c) + get(bias, c) : 0;
        best = logits[c] > logits[best] ? c : best;
        atLabel = c == label ? logits[c] : atLabel;
      }
      double sum = 0;
      for (double logit : logits) {
        sum += Math.exp(logit - logits[best]);
      }
      for (int c = 0; c < columns; c++) {
        double probability = Math.exp(logits[c] - logits[best]) / sum;
        set(z, row * columns + c, weight * (probability - (c == label ? 1 : 0)));
      }
      add(total, 0, weight * (Math.log(sum) + logits[best] - atLabel));
    }

    private static long threadsPerRow(long columns) {
      return columns > BLOCK_THREADS
          ? BLOCK_THREADS
          : Math.min(WARP_THREADS, Long.highestOneBit(2 * columns - 1));
    }
  }
}
