package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.ChunkProducts;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.solver.GradientSum;
import io.gradring.ml.solver.QuasiNewton;
import java.util.List;

/**
 * Evaluates linear objectives in one pass over their rows. Several with one margin a row are
 * stacked, so that one matrix product serves them all.
 */
final class LinearPass {
  /**
   * Float32 sums move to float64 after the chunk that brings them to so many rows, before their
   * rounding adds up. A GPU's chunks can be longer, but it sums each as a tree.
   */
  private static final int ROWS_IN_FLOAT32_SUM = 1 << 16;

  /** Fewer are quicker as products with a vector. */
  private static final int MIN_STACKED = 3;

  private final Kernels kernels;
  private final PackedRows rows;
  private final ChunkProducts products;
  private final ScratchTensor stackMemory;
  private final ScratchTensor sumMemory;

  LinearPass(InternalCommunicator communicator, PackedRows rows) {
    this.kernels = communicator.kernels();
    this.rows = rows;
    this.products = new ChunkProducts(communicator);
    this.stackMemory = communicator.newScratch();
    this.sumMemory = communicator.newScratch();
  }

  ChunkProducts products() {
    return products;
  }

  /** Free between evaluations. */
  ScratchTensor sumMemory() {
    return sumMemory;
  }

  /** This is a collective call. */
  void evaluate(List<LinearObjective> objectives, List<QuasiNewton.Evaluation> points) {
    for (int i = 0; i < objectives.size(); i++) {
      objectives.get(i).beginPass(points.get(i).x());
    }
    addRows(objectives);
    objectives.forEach(LinearObjective::endPass);
    GradientSum.queueSums(
        objectives.stream().map(LinearObjective::sum).toList(), points, sumMemory);
    for (int i = 0; i < objectives.size(); i++) {
      objectives.get(i).penalise(points.get(i));
    }
  }

  private void addRows(List<LinearObjective> objectives) {
    boolean stacked =
        objectives.size() >= MIN_STACKED
            && objectives.stream().allMatch(objective -> objective.width() == 1);
    Stack stack = stacked ? new Stack(objectives) : null;
    boolean rounded = rows.chunkType() != DataType.FLOAT64;
    long summed = 0;
    for (int index = 0; index < rows.chunks(); index++) {
      DeviceChunk chunk = rows.chunk(index);
      if (stack != null) {
        stack.add(chunk);
      } else {
        objectives.forEach(objective -> objective.add(chunk));
      }
      summed += chunk.rows();
      if (index == rows.chunks() - 1 || (rounded && summed >= ROWS_IN_FLOAT32_SUM)) {
        if (stack != null) {
          stack.handOverSlopes();
        }
        if (rounded) {
          objectives.forEach(LinearObjective::widenSums);
        }
        summed = 0;
      }
    }
  }

  /** The products want a column for each objective, and the objectives a row of their own. */
  private final class Stack {
    private final List<LinearObjective> objectives;
    private final int count;
    private final long columns;
    private final Tensor coefficients;
    private final Tensor slopes;
    private final Tensor margins;
    private final Tensor byObjective;

    Stack(List<LinearObjective> objectives) {
      this.objectives = objectives;
      this.count = objectives.size();
      this.columns = objectives.get(0).rowCoefficients().count();
      long model = columns * count;
      long chunk = (long) rows.maxRowsInChunk() * count;
      Tensor memory = stackMemory.of(rows.chunkType(), 2 * model + chunk + Math.max(model, chunk));
      this.coefficients = memory.slice(0, model);
      this.slopes = memory.slice(model, model);
      this.margins = memory.slice(2 * model, chunk);
      this.byObjective = memory.slice(2 * model + chunk, Math.max(model, chunk));
      for (int i = 0; i < count; i++) {
        kernels.copy(objectives.get(i).rowCoefficients(), byObjective.slice(i * columns, columns));
      }
      kernels.launch(
          new LinearKernels.Interleave(columns, count, byObjective.slice(0, model), coefficients));
      kernels.fill(slopes, 0);
    }

    void add(DeviceChunk chunk) {
      long length = chunk.rows();
      Tensor z = margins.slice(0, length * count);
      Tensor apart = byObjective.slice(0, length * count);
      products.multiply(chunk, count, coefficients, z);
      kernels.launch(new LinearKernels.Deinterleave(length, count, z, apart));
      for (int i = 0; i < count; i++) {
        objectives.get(i).addLoss(chunk, apart.slice(i * length, length));
      }
      kernels.launch(new LinearKernels.Interleave(length, count, apart, z));
      products.addTransposed(chunk, count, z, slopes);
    }

    void handOverSlopes() {
      kernels.launch(
          new LinearKernels.Deinterleave(
              columns, count, slopes, byObjective.slice(0, slopes.count())));
      for (int i = 0; i < count; i++) {
        kernels.copy(byObjective.slice(i * columns, columns), objectives.get(i).rowSlopes());
      }
      kernels.fill(slopes, 0);
    }
  }
}
