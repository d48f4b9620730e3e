package io.gradring.gradient.compress;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.optimizer.StateBackup;
import io.gradring.gradient.optimizer.StepDecision;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import java.util.List;
import java.util.OptionalDouble;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends only the large elements, each with its index, and carries the others into the next step.
 * Every rank adds all ranks' entries in rank order, and so gets the same bits. Where the entries
 * would take more bytes than the whole bucket, they are summed by a plain allreduce.
 */
public final class SparseReducer implements BucketReducer {
  private static final Logger LOG = LoggerFactory.getLogger(SparseReducer.class);

  private final Communicator communicator;
  private final Kernels kernels;
  private final TopKSelector selector;
  private final Tensor residuals;
  private final StateBackup backup;
  private final ScratchTensor entries;

  /** The part of each bucket to send, or empty to send by a threshold. */
  private final OptionalDouble fraction;

  /** Residuals are kept at the size of one rank's gradient, which is what a threshold refers to. */
  private final double magnification;

  private SparseReducer(
      GradientBuffers buffers, StepDecision decision, Op op, OptionalDouble fraction) {
    this.communicator = buffers.communicator;
    this.kernels = buffers.kernels;
    this.selector = new TopKSelector(buffers.kernels, buffers::tensor);
    this.residuals = buffers.perParameter();
    this.backup = new StateBackup(buffers, decision, List.of(residuals));
    this.entries = buffers.newScratch();
    this.fraction = fraction;
    this.magnification = op == Op.AVERAGE ? communicator.size() : 1;
  }

  public static SparseReducer topK(
      GradientBuffers buffers, StepDecision decision, Op op, double fraction) {
    SparseReducer reducer = new SparseReducer(buffers, decision, op, OptionalDouble.of(fraction));
    if (buffers.communicator.rank() == 0
        && reducer.outgrowsPlain(fraction, buffers.gradients.type())) {
      LOG.warn(
          "topk:{} on {} ranks would send more than the plain gradient, so its elements go in a"
              + " plain allreduce, which saves nothing. Lower the fraction, or use the compression"
              + " bfloat16 or none",
          fraction,
          buffers.communicator.size());
    }
    return reducer;
  }

  public static SparseReducer threshold(
      GradientBuffers buffers, StepDecision decision, Op op, double magnitude) {
    SparseReducer reducer = new SparseReducer(buffers, decision, op, OptionalDouble.empty());
    reducer.selector.selectFrom((float) magnitude);
    return reducer;
  }

  @Override
  public void reduce(Bucket bucket, double scale, Tensor values) {
    Tensor unsent = bucket.in(residuals);
    backup.keep(bucket);
    kernels.combine(scale * magnification, values, 1, unsent);
    long most = select(unsent);
    if (outgrowsPlain((double) most / (double) values.count(), values.type())) {
      allReduceSelected(unsent, most, values);
    } else {
      allGatherSelected(unsent, most, values);
    }
  }

  /** For each other rank, a gather moves all entries, and an allreduce twice a rank's share. */
  private boolean outgrowsPlain(double sentFraction, DataType type) {
    return sentFraction * Long.BYTES * communicator.size() > 2 * type.bytes();
  }

  private void allReduceSelected(Tensor unsent, long most, Tensor values) {
    DeviceTensor mine = entries.of(DataType.INT64, most);
    selector.extract(unsent, mine);
    kernels.fill(values, 0);
    selector.addEntries(1 / magnification, mine, values);
    communicator.allReduce(values, Op.SUM);
  }

  private void allGatherSelected(Tensor unsent, long most, Tensor values) {
    DeviceTensor all = entries.of(DataType.INT64, most * communicator.size());
    DeviceTensor mine = all.slice(most * communicator.rank(), most);
    selector.extract(unsent, mine);
    communicator.allGather(mine, all);
    kernels.fill(values, 0);
    for (int rank = 0; rank < communicator.size(); rank++) {
      selector.addEntries(1 / magnification, all.slice(most * rank, most), values);
    }
  }

  @Override
  public void rollBackIfSkipped() {
    backup.rollBackIfSkipped();
  }

  /** How many elements clear a threshold is not known beforehand. */
  @Override
  public boolean neverWaits() {
    return fraction.isPresent();
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.put("residuals", residuals);
  }

  /** Returns the most entries that any rank sends. */
  private long select(Tensor unsent) {
    if (fraction.isPresent()) {
      long wanted = (long) Math.ceil(fraction.getAsDouble() * (double) unsent.count());
      selector.selectLargest(unsent, wanted);
      return wanted;
    }
    Tensor count = selector.countSelected(unsent);
    communicator.allReduce(count, Op.MAX);
    return (long) GradientBuffers.read(count);
  }
}
