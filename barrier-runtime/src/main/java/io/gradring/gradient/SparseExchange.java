package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Internals;
import io.gradring.core.Spare;
import io.gradring.core.WireKernels;
import java.util.List;

/**
 * Sends only the large elements, each with its index, and carries the others into the next step.
 * Every rank adds all ranks' entries in rank order, and so gets the same bits.
 */
final class SparseExchange implements Exchange {
  private final Workspace space;
  private final Communicator communicator;
  private final WireKernels wire;
  private final Compression compression;
  private final Tensor selection;
  private final Tensor residuals;
  private final Undo undo;
  private final Spare entries;
  private final Tensor counter;

  /** Residuals are kept at the size of one rank's gradient, which is what a threshold refers to. */
  private final double magnification;

  SparseExchange(Workspace space) {
    this.space = space;
    this.communicator = space.communicator;
    this.wire = WireKernels.of(communicator);
    this.compression = space.plan.compression();
    this.selection = space.tensor(DataType.INT64, WireKernels.SELECTION_COUNT);
    this.residuals = space.perParameter();
    this.undo = new Undo(space, List.of(residuals));
    this.entries = space.spare();
    this.counter = space.tensor(DataType.INT64, 1);
    this.magnification = space.plan.op() == Op.AVERAGE ? communicator.size() : 1;
    if (compression.kind == Compression.Kind.THRESHOLD) {
      wire.selectFrom((float) compression.amount, selection);
    }
  }

  @Override
  public void reduce(Bucket bucket, double scale, Tensor values) {
    Tensor owed = bucket.in(residuals);
    undo.keep(bucket);
    space.kernels.combine(scale * magnification, values, 1, owed);
    long most = select(owed);
    Tensor all = entries.of(DataType.INT64, most * communicator.size());
    Tensor mine = all.slice(most * communicator.rank(), most);
    wire.extract(owed, selection, mine, counter);
    communicator.allGather(mine, all);
    space.kernels.fill(values, 0);
    for (int rank = 0; rank < communicator.size(); rank++) {
      wire.addEntries(1 / magnification, all.slice(most * rank, most), values);
    }
  }

  @Override
  public void rollBackIfSkipped() {
    undo.rollBackIfSkipped();
  }

  /** How many elements clear a threshold is not known beforehand. */
  @Override
  public boolean neverWaits() {
    return compression.kind == Compression.Kind.TOPK;
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.put("residuals", residuals);
  }

  /** Returns the most entries that any rank sends. */
  private long select(Tensor owed) {
    if (compression.kind == Compression.Kind.TOPK) {
      long wanted = (long) Math.ceil(compression.amount * (double) owed.count());
      wire.selectLargest(owed, wanted, selection);
      return wanted;
    }
    Tensor count = Internals.view(counter, DataType.FLOAT64, 1);
    space.kernels.fill(count, 0);
    wire.countSelected(owed, selection, count);
    communicator.allReduce(count, Op.MAX);
    return (long) Workspace.read(count);
  }
}
