package io.gradring.ml.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.ml.data.DeviceChunk;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.loss.MarginLoss;
import io.gradring.ml.solver.GradientSum;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.VectorShards;
import io.gradring.ml.sparse.SparseProducts;
import io.gradring.ml.sparse.SparseRows;
import java.util.Arrays;

/** The weighted mean of a loss over all ranks' rows, plus the L2 penalty. */
final class LinearObjective implements Objective {
  /**
   * Float32 sums move to float64 after the chunk that brings them to so many rows, before their
   * rounding adds up. A GPU's chunks can be longer, but it sums each as a tree.
   */
  private static final int ROWS_IN_FLOAT32_SUM = 1 << 16;

  private final Kernels kernels;
  private final SparseProducts sparseProducts;
  private final PackedRows rows;
  private final VectorShards shards;
  private final MarginLoss loss;
  private final double lossScale;
  private final int columns;
  private final int width;
  private final Tensor scales;
  private final Tensor l2;
  private final Tensor negatedCentres;
  private final Tensor model;
  private final GradientSum sum;
  private final Tensor slopes;

  /** These two have the rows' type, and for float64 are the model and the slopes themselves. */
  private final Tensor rowModel;

  private final Tensor rowSlopes;
  private final Tensor margins;
  private final Tensor ones;

  LinearObjective(
      FitContext context,
      PackedRows rows,
      VectorShards shards,
      StandardizedSpace space,
      Penalty penalty,
      MarginLoss loss) {
    InternalCommunicator communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.sparseProducts = new SparseProducts(communicator);
    this.rows = rows;
    this.shards = shards;
    this.loss = loss;
    this.lossScale = 1 / (context.summary().weight() * space.labelScale * space.labelScale);
    this.columns = space.columns();
    this.width = space.width;
    this.scales = shards.shard(space::scale);
    this.l2 =
        shards.shard(i -> i < space.coefficients() ? penalty.l2(space.deviations[i / width]) : 0);
    this.negatedCentres = communicator.tensor(DataType.FLOAT64, columns);
    this.model = shards.whole();
    this.sum = new GradientSum(shards);
    this.slopes = sum.slopes();
    DataType type = rows.chunkType();
    this.rowModel = type == DataType.FLOAT64 ? model : communicator.tensor(type, model.count());
    this.rowSlopes = type == DataType.FLOAT64 ? slopes : communicator.tensor(type, slopes.count());
    this.margins = communicator.tensor(type, (long) rows.mostRowsInChunk() * width);
    this.ones = communicator.tensor(type, rows.mostRowsInChunk());
    negatedCentres.copyFrom(Arrays.stream(space.centres).map(centre -> -centre).toArray());
    kernels.fill(ones, 1);
  }

  @Override
  public void evaluate(Tensor x, Tensor gradient, Tensor total) {
    kernels.multiplyElements(scales, x, shards.mine(model));
    shards.queueAllGather(shards.mine(model), model);
    kernels.multiply(
        GemmShape.of(1, width, columns), negatedCentres, coefficients(model), 1, intercepts(model));
    sum.clear();
    addRows(sum.loss());
    kernels.multiply(
        GemmShape.of(columns, width, 1),
        negatedCentres,
        intercepts(slopes),
        1,
        coefficients(slopes));
    sum.queueSum(gradient, total);
    kernels.launch(new LinearKernels.Penalise(x.count(), scales, l2, x, gradient, total));
  }

  private void addRows(Tensor total) {
    boolean rounded = rowModel.type() != DataType.FLOAT64;
    if (rounded) {
      kernels.fromFloat64(model, rowModel);
    }
    long summed = 0;
    for (int chunk = 0; chunk < rows.chunks(); chunk++) {
      add(rows.chunk(chunk), total);
      summed += rows.rowsIn(chunk);
      if (rounded && (summed >= ROWS_IN_FLOAT32_SUM || chunk == rows.chunks() - 1)) {
        kernels.toFloat64(rowSlopes, 1, slopes);
        kernels.fill(rowSlopes, 0);
        summed = 0;
      }
    }
  }

  private void add(DeviceChunk chunk, Tensor total) {
    int count = chunk.rows();
    Tensor z = margins.slice(0, (long) count * width);
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      kernels.multiply(
          GemmShape.of(count, width, columns), chunk.values(), coefficients(rowModel), 0, z);
    } else {
      sparseProducts.product(sparse, width, coefficients(rowModel), z);
    }
    loss.apply(intercepts(rowModel), chunk.labels(), chunk.weights(), lossScale, z, total);
    if (sparse == null) {
      kernels.multiply(
          GemmShape.of(columns, width, count).withTransposedA(),
          chunk.values(),
          z,
          1,
          coefficients(rowSlopes));
    } else {
      sparseProducts.addTransposedProduct(sparse, width, z, coefficients(rowSlopes));
    }
    kernels.multiply(
        GemmShape.of(1, width, count), ones.slice(0, count), z, 1, intercepts(rowSlopes));
  }

  private Tensor coefficients(Tensor whole) {
    return whole.slice(0, (long) columns * width);
  }

  private Tensor intercepts(Tensor whole) {
    return whole.slice((long) columns * width, width);
  }
}
