package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.ml.family.loss.FormulaLoss;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.solver.GradientSum;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.VectorShards;
import java.util.Arrays;
import java.util.List;

/** The weighted mean of a loss over all ranks' rows, plus the L2 penalty. */
final class LinearObjective implements Objective {

  private final Kernels kernels;

  private final LinearPass alone;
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

    this.alone = new LinearPass(communicator, rows);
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
    this.margins = communicator.tensor(type, (long) rows.maxRowsInChunk() * width);
    this.ones = communicator.tensor(type, rows.maxRowsInChunk());
    negatedCentres.copyFrom(Arrays.stream(space.centres).map(centre -> -centre).toArray());
    kernels.fill(ones, 1);
  }

  @Override
  public void evaluate(Tensor x, Tensor gradient, Tensor total) {
    alone.evaluate(List.of(this), List.of(new QuasiNewton.Evaluation(x, gradient, total)));
  }

  /** The pass on this objective's rows, which others on the same rows can join. */
  LinearPass pass() {
    return alone;
  }

  int width() {
    return width;
  }

  GradientSum sum() {
    return sum;
  }

  /** The coefficients in the rows' type, which the {@link #rowSlopes} also have. */
  Tensor rowCoefficients() {
    return coefficients(rowModel);
  }

  Tensor rowSlopes() {
    return coefficients(rowSlopes);
  }

  /** Makes the model at x, and clears the sums. */
  void beginPass(Tensor x) {
    kernels.multiplyElements(scales, x, shards.mine(model));
    shards.queueAllGather(shards.mine(model), model);
    kernels.multiply(
        GemmShape.of(1, width, columns), negatedCentres, coefficients(model), 1, intercepts(model));
    sum.clear();
    if (rowModel.type() != DataType.FLOAT64) {
      kernels.fromFloat64(model, rowModel);
    }
  }

  void add(DeviceChunk chunk) {
    if (chunk.sparse() == null
        && loss instanceof FormulaLoss known
        && known.readsRowsOnce(rowModel.type(), columns)) {
      Tensor at = rowModel.slice(0, columns + 1L);
      Tensor to = rowSlopes.slice(0, columns + 1L);
      known.addDense(chunk, at, ones, lossScale, alone.sumMemory(), to, sum.loss());
      return;
    }
    Tensor z = margins.slice(0, (long) chunk.rows() * width);
    alone.products().multiply(chunk, width, rowCoefficients(), z);
    addLoss(chunk, z);
    alone.products().addTransposed(chunk, width, z, rowSlopes());
  }

  /** Turns the chunk's products into the loss's slopes, and adds those for the intercepts. */
  void addLoss(DeviceChunk chunk, Tensor z) {
    loss.apply(intercepts(rowModel), chunk.labels(), chunk.weights(), lossScale, z, sum.loss());
    Tensor each = ones.slice(0, chunk.rows());
    // Here and below, cuBLAS takes several times as long over a product that is one vector wide.
    if (width == 1) {
      kernels.addDot(each, z, intercepts(slopes));
    } else {
      kernels.multiply(GemmShape.of(1, width, chunk.rows()), each, z, 1, intercepts(rowSlopes));
    }
  }

  /** Moves float32 sums to the float64 ones. */
  void widenSums() {
    kernels.toFloat64(rowSlopes, 1, slopes);
    kernels.fill(rowSlopes, 0);
  }

  /** Corrects the sums, as if the rows had been centred. */
  void endPass() {
    Tensor to = coefficients(slopes);
    if (width == 1) {
      kernels.launch(
          new LinearKernels.AddMultiple(columns, intercepts(slopes), negatedCentres, to));
    } else {
      kernels.multiply(GemmShape.of(columns, width, 1), negatedCentres, intercepts(slopes), 1, to);
    }
  }

  /** Once the gradient is summed over the ranks. */
  void penalise(QuasiNewton.Evaluation at) {
    kernels.launch(
        new LinearKernels.Penalise(at.x().count(), scales, l2, at.x(), at.gradient(), at.total()));
  }

  private Tensor coefficients(Tensor whole) {
    return whole.slice(0, (long) columns * width);
  }

  private Tensor intercepts(Tensor whole) {
    return whole.slice((long) columns * width, width);
  }
}
