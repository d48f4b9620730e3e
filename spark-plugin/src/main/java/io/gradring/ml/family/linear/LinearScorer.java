package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.rows.ChunkProducts;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Tensors;
import java.util.stream.IntStream;

/** Computes the margins of rank 0's linear model on this rank's rows. */
final class LinearScorer {
  private final Kernels kernels;
  private final ChunkProducts products;
  private final double[] intercepts;
  private final Tensor coefficients;
  private final Tensor scratch;

  /** This is a collective call. */
  LinearScorer(
      InternalCommunicator communicator, PackedRows rows, int features, LinearModel model) {
    int width = model.intercepts().length;
    double[] byColumn = byColumn(model, rows, features);
    this.kernels = communicator.kernels();
    this.products = new ChunkProducts(communicator);
    this.intercepts = model.intercepts().clone();
    this.coefficients = communicator.tensor(DataType.FLOAT64, byColumn.length);
    this.scratch =
        communicator.privateTensor(DataType.FLOAT64, (long) rows.maxRowsInChunk() * width);
    coefficients.copyFrom(byColumn);
    communicator.broadcast(intercepts, 0);
    communicator.broadcast(coefficients, 0);
  }

  double[] margins(DeviceChunk chunk) {
    Tensor z = scratch.slice(0, (long) chunk.rows() * intercepts.length);
    products.multiply(chunk, intercepts.length, coefficients, z);
    if (chunk.offsets().count() > 0) {
      kernels.combine(1, chunk.offsets(), 1, z);
    }
    double[] margins = Tensors.toDoubles(z);
    for (int at = 0; at < margins.length; at += intercepts.length) {
      for (int k = 0; k < intercepts.length; k++) {
        margins[at + k] += intercepts[k];
      }
    }
    return margins;
  }

  /** The rows may have one more column than they keep features, for those that are constant. */
  private static double[] byColumn(LinearModel model, PackedRows rows, int features) {
    int width = model.intercepts().length;
    int[] kept = rows.keptFeatures().orElseGet(() -> IntStream.range(0, features).toArray());
    double[] coefficients = new double[Math.min(kept.length + 1, features) * width];
    for (int column = 0; column < kept.length; column++) {
      for (int k = 0; k < width; k++) {
        coefficients[column * width + k] = model.coefficients()[k * features + kept[column]];
      }
    }
    return coefficients;
  }
}
