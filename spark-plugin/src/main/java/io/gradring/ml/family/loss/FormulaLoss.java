package io.gradring.ml.family.loss;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.DeviceChunk;

/** A loss of one margin for each row, whose formula the kernels know. */
public record FormulaLoss(Kernels kernels, Formula formula) implements MarginLoss {
  /** loss_kernels.h has the same numbers. */
  public enum Formula {
    LOGISTIC(0),
    HINGE(1),
    SQUARED(2);

    private final int code;

    Formula(int code) {
      this.code = code;
    }
  }

  private static final int TILE_BYTES = 32768;
  private static final int MIN_TILE_ROWS = 4;

  /** About as many blocks as the largest GPUs run at once. */
  private static final int MAX_STRIPES = 1024;

  private static final int MIN_TILES_IN_STRIPE = 2;

  @Override
  public void apply(
      Tensor offsets, Tensor labels, Tensor weights, double scale, Tensor z, Tensor total) {
    long n = z.count();
    kernels.launch(
        switch (formula) {
          case LOGISTIC ->
              new LossKernels.LogisticLoss(n, offsets, labels, weights, scale, z, total);
          case HINGE -> new LossKernels.HingeLoss(n, offsets, labels, weights, scale, z, total);
          case SQUARED -> new LossKernels.SquaredLoss(n, offsets, labels, weights, scale, z, total);
        });
  }

  /** Whether {@link #addDense} takes such rows. A CPU's chunk stays in its cache without that. */
  public boolean readsRowsOnce(DataType type, int columns) {
    return kernels.needsTiles() && columns > 0 && tileRows(type, columns) >= MIN_TILE_ROWS;
  }

  /**
   * Adds {@code scale} times the weighted loss of a dense chunk to the total, and its slopes by the
   * model to {@code slopes}. The model ends with the intercept, and there are {@code ones} for all
   * rows.
   */
  public void addDense(
      DeviceChunk chunk,
      Tensor model,
      Tensor ones,
      double scale,
      ScratchTensor scratch,
      Tensor slopes,
      Tensor total) {
    int width = (int) model.count();
    int columns = width - 1;
    int tileRows = tileRows(model.type(), columns);
    int stripes = Math.min(MAX_STRIPES, (chunk.rows() - 1) / (MIN_TILES_IN_STRIPE * tileRows) + 1);
    Tensor byStripe = scratch.of(model.type(), (long) stripes * width);
    kernels.launch(
        new LossKernels.DenseLoss(
            stripes,
            chunk.rows(),
            columns,
            tileRows,
            threadsInDot(columns * model.type().bytes()),
            formula.code,
            chunk.values(),
            model,
            chunk.labels(),
            chunk.weights(),
            scale,
            byStripe,
            total));
    kernels.multiply(GemmShape.of(1, width, stripes), ones.slice(0, stripes), byStripe, 1, slopes);
  }

  private static int tileRows(DataType type, int columns) {
    return Math.min(Kernel.BLOCK_THREADS, TILE_BYTES / type.bytes() / columns);
  }

  /** One for each 32 bytes was quickest on an H100, up to a warp. */
  private static int threadsInDot(int rowBytes) {
    return Math.min(Kernel.WARP_THREADS, Integer.highestOneBit(Math.max(1, rowBytes / 32)));
  }
}
