package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Spare;
import io.gradring.core.WireKernels;
import java.util.Arrays;
import java.util.List;

/**
 * Sends only the large elements, each with its index, and carries the others into the next step.
 * Every rank adds all ranks' entries in rank order, and so gets the same bits.
 */
final class SparseExchange implements Exchange {
  private final Workspace space;
  private final Communicator communicator;
  private final WireKernels wire;
  private final Selector selector;
  private final Tensor residuals;
  private final Undo undo;
  private final Spare entries;
  private final Tensor taken;

  /** Residuals are kept at the size of one rank's gradient, which is what a threshold refers to. */
  private final double magnification;

  SparseExchange(Workspace space) {
    this.space = space;
    this.communicator = space.communicator;
    this.wire = WireKernels.of(communicator);
    this.selector = new Selector(space);
    this.residuals = space.perParameter();
    this.undo = new Undo(space, List.of(residuals));
    this.entries = space.spare();
    this.taken = space.tensor(DataType.INT32, 1);
    this.magnification = space.plan.op() == Op.AVERAGE ? communicator.size() : 1;
  }

  @Override
  public void reduce(Bucket bucket, double scale, Tensor values) {
    Tensor owed = bucket.in(residuals);
    undo.keep(bucket);
    space.kernels.combine(scale * magnification, values, 1, owed);
    Selector.Selection selection = selector.select(bucket, owed);

    long[] counts = new long[communicator.size()];
    counts[communicator.rank()] = selection.count();
    communicator.allReduce(counts, Op.SUM);
    long most = Arrays.stream(counts).max().orElseThrow();
    Tensor all = entries.of(DataType.INT64, most * counts.length);
    Tensor mine = all.slice(most * communicator.rank(), most);
    taken.copyFrom(new int[1]);
    wire.extract(owed, selection.bar(), mine, taken);
    communicator.allGather(mine, all);

    space.kernels.fill(values, 0);
    for (int rank = 0; rank < counts.length; rank++) {
      wire.addEntries(1 / magnification, all.slice(most * rank, counts[rank]), values);
    }
  }

  @Override
  public void rollBack() {
    undo.rollBack();
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.put("residuals", residuals);
  }
}
