package io.gradring.ml.linear;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import io.gradring.core.LinearKernels;
import io.gradring.core.Product;
import io.gradring.core.SparseKernels;
import io.gradring.core.SparseRows;
import io.gradring.ml.data.Chunk;
import io.gradring.ml.data.Rows;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.Shards;
import io.gradring.ml.solver.Task.Site;
import java.util.Arrays;

/** The weighted mean of a loss over all ranks' rows, plus the L2 penalty. */
final class LinearObjective implements Objective {
  /**
   * Float32 sums move to float64 after the chunk that brings them to so many rows, before their
   * rounding adds up. A GPU's chunks can be longer, but it sums each as a tree.
   */
  private static final int ROWS_IN_FLOAT32_SUM = 1 << 16;

  private final Kernels kernels;
  private final LinearKernels linear;
  private final SparseKernels sparseKernels;
  private final Rows rows;
  private final Shards shards;
  private final MarginLoss loss;
  private final double lossScale;
  private final int columns;
  private final int width;
  private final Tensor scales;
  private final Tensor l2;
  private final Tensor negatedCentres;
  private final Tensor model;
  private final Tensor slopes;

  /** These two have the rows' type, and for float64 are the two above. */
  private final Tensor rowModel;

  private final Tensor rowSlopes;
  private final Tensor margins;
  private final Tensor ones;

  LinearObjective(Site site, Shards shards, Coordinates space, Penalty penalty, MarginLoss loss) {
    Communicator communicator = site.communicator();
    this.kernels = Kernels.of(communicator);
    this.linear = LinearKernels.of(communicator);
    this.sparseKernels = new SparseKernels(communicator);
    this.rows = site.rows();
    this.shards = shards;
    this.loss = loss;
    this.lossScale = 1 / (site.summary().weight() * space.labelScale * space.labelScale);
    this.columns = space.columns();
    this.width = space.width;
    this.scales = shards.shard(space::scale);
    this.l2 =
        shards.shard(i -> i < space.coefficients() ? penalty.l2(space.deviations[i / width]) : 0);
    this.negatedCentres = communicator.tensor(DataType.FLOAT64, columns);
    this.model = shards.whole();
    this.slopes = shards.whole();
    DataType type = rows.chunkType();
    this.rowModel = type == DataType.FLOAT64 ? model : communicator.tensor(type, model.count());
    this.rowSlopes = type == DataType.FLOAT64 ? slopes : communicator.tensor(type, slopes.count());
    rows.joinDenseChunks((width + 1L) * type.bytes());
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
        Product.of(1, width, columns), negatedCentres, coefficients(model), 1, intercepts(model));
    kernels.fill(slopes, 0);
    addRows(total);
    kernels.multiply(
        Product.of(columns, width, 1), negatedCentres, intercepts(slopes), 1, coefficients(slopes));
    shards.queueSum(slopes, gradient);
    linear.penalise(scales, l2, x, gradient, total);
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

  private void add(Chunk chunk, Tensor total) {
    int count = chunk.rows();
    Tensor z = margins.slice(0, (long) count * width);
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      kernels.multiply(
          Product.of(count, width, columns), chunk.values(), coefficients(rowModel), 0, z);
    } else {
      sparseKernels.product(sparse, width, coefficients(rowModel), z);
    }
    loss.apply(chunk, intercepts(rowModel), lossScale, z, total);
    if (sparse == null) {
      kernels.multiply(
          Product.of(columns, width, count).withTransposedA(),
          chunk.values(),
          z,
          1,
          coefficients(rowSlopes));
    } else {
      sparseKernels.addTransposedProduct(sparse, width, z, coefficients(rowSlopes));
    }
    kernels.multiply(
        Product.of(1, width, count), ones.slice(0, count), z, 1, intercepts(rowSlopes));
  }

  private Tensor coefficients(Tensor whole) {
    return whole.slice(0, (long) columns * width);
  }

  private Tensor intercepts(Tensor whole) {
    return whole.slice((long) columns * width, width);
  }
}
