package io.gradring.ml.score;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.data.ChunkProducts;
import io.gradring.ml.data.DeviceChunk;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.Tensors;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.solution.LinearModel;
import java.util.stream.IntStream;

/** Applies linear models to one rank's validation rows, and scores them. */
public final class Scorer {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final ChunkProducts products;
  private final PackedRows rows;
  private final int features;

  /** The feature in each of the rows' columns. One more column may take those that are constant. */
  private final int[] kept;

  public Scorer(InternalCommunicator communicator, PackedRows rows, int features) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.products = new ChunkProducts(communicator);
    this.rows = rows.asFloat64();
    this.features = features;
    this.kept = rows.keptFeatures().orElseGet(() -> IntStream.range(0, features).toArray());
  }

  /** Takes rank 0's model. This is a collective call. */
  public double score(LinearModel model, PredictionRule rule, Metric metric)
      throws BadInputException {
    int width = model.intercepts().length;
    int columns = Math.min(kept.length + 1, features);
    double[] intercepts = model.intercepts().clone();
    communicator.broadcast(intercepts, 0);
    Metric.Sums sums = metric.start(rule, Math.toIntExact(rows.count()));
    try (Tensor coefficients = communicator.tensor(DataType.FLOAT64, (long) columns * width);
        Tensor margins =
            communicator.privateTensor(DataType.FLOAT64, (long) rows.mostRowsInChunk() * width)) {
      coefficients.copyFrom(byColumn(model, columns, width));
      communicator.broadcast(coefficients, 0);
      for (int index = 0; index < rows.chunks(); index++) {
        DeviceChunk chunk = rows.chunk(index);
        Tensor z = margins.slice(0, (long) chunk.rows() * width);
        products.multiply(chunk, width, coefficients, z);
        add(chunk, margins(chunk, z, intercepts), width, sums);
      }
    }
    return sums.merge(communicator);
  }

  private double[] byColumn(LinearModel model, int columns, int width) {
    double[] coefficients = new double[columns * width];
    for (int column = 0; column < kept.length; column++) {
      for (int k = 0; k < width; k++) {
        coefficients[column * width + k] = model.coefficients()[k * features + kept[column]];
      }
    }
    return coefficients;
  }

  private double[] margins(DeviceChunk chunk, Tensor z, double[] intercepts) {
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

  private static void add(DeviceChunk chunk, double[] outputs, int width, Metric.Sums sums) {
    double[] labels = Tensors.toDoubles(chunk.labels());
    double[] weights = Tensors.toDoubles(chunk.scoreWeights());
    double[] margins = new double[width];
    for (int row = 0; row < labels.length; row++) {
      System.arraycopy(outputs, row * width, margins, 0, width);
      sums.add(margins, labels[row], weights.length == 0 ? 1 : weights[row]);
    }
  }
}
