package io.gradring.ml.linear;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import io.gradring.core.LinearKernels;
import io.gradring.core.LinearKernels.SparseRows;
import io.gradring.core.Product;
import io.gradring.ml.data.Chunk;
import io.gradring.ml.data.Rows;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.Shards;
import io.gradring.ml.solver.Task.Site;
import java.util.Arrays;

/** The weighted mean of a loss over all ranks' rows, plus the L2 penalty. */
final class LinearObjective implements Objective {
  private final Communicator communicator;
  private final Kernels kernels;
  private final LinearKernels linear;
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
  private final Tensor margins;
  private final Tensor ones;

  LinearObjective(Site site, Shards shards, Coordinates space, Penalty penalty, MarginLoss loss) {
    this.communicator = site.communicator();
    this.kernels = Kernels.of(communicator);
    this.linear = LinearKernels.of(communicator);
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
    this.margins = communicator.tensor(DataType.FLOAT64, (long) rows.mostRowsInChunk() * width);
    this.ones = communicator.tensor(DataType.FLOAT64, rows.mostRowsInChunk());
    negatedCentres.copyFrom(Arrays.stream(space.centres).map(centre -> -centre).toArray());
    kernels.fill(ones, 1);
  }

  @Override
  public void evaluate(Tensor x, Tensor gradient, Tensor total) {
    kernels.multiplyElements(scales, x, shards.mine(model));
    communicator.allGather(shards.mine(model), model);
    kernels.multiply(
        Product.of(1, width, columns), negatedCentres, coefficients(model), 1, intercepts(model));
    kernels.fill(slopes, 0);
    for (int chunk = 0; chunk < rows.chunks(); chunk++) {
      add(rows.chunk(chunk), total);
    }
    kernels.multiply(
        Product.of(columns, width, 1), negatedCentres, intercepts(slopes), 1, coefficients(slopes));
    communicator.reduceScatter(slopes, gradient, Op.SUM);
    linear.penalise(scales, l2, x, gradient, total);
  }

  private void add(Chunk chunk, Tensor total) {
    int count = chunk.rows();
    Tensor z = margins.slice(0, (long) count * width);
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      kernels.multiply(
          Product.of(count, width, columns), chunk.values(), coefficients(model), 0, z);
    } else {
      linear.product(sparse, width, coefficients(model), z);
    }
    loss.apply(chunk, intercepts(model), lossScale, z, total);
    if (sparse == null) {
      kernels.multiply(
          Product.of(columns, width, count).withTransposedA(),
          chunk.values(),
          z,
          1,
          coefficients(slopes));
    } else {
      linear.addTransposedProduct(sparse, width, z, coefficients(slopes));
    }
    kernels.multiply(Product.of(1, width, count), ones.slice(0, count), z, 1, intercepts(slopes));
  }

  private Tensor coefficients(Tensor whole) {
    return whole.slice(0, (long) columns * width);
  }

  private Tensor intercepts(Tensor whole) {
    return whole.slice((long) columns * width, width);
  }
}
