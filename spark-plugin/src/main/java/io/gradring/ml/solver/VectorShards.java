package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;

/** Cuts float64 vectors of one length into an equal shard for each rank, padded with zeros. */
public final class VectorShards {
  private static final int CACHE_LINE = 8;

  private final InternalCommunicator communicator;
  private final int length;
  private final int each;

  public VectorShards(InternalCommunicator communicator, int length) {
    this.communicator = communicator;
    this.length = length;
    this.each = ((length - 1) / (CACHE_LINE * communicator.size()) + 1) * CACHE_LINE;
  }

  public InternalCommunicator communicator() {
    return communicator;
  }

  public int each() {
    return each;
  }

  public Tensor shard() {
    return communicator.tensor(DataType.FLOAT64, each);
  }

  /** This rank's shard of the vector with these elements. */
  public Tensor shard(IntToDoubleFunction elements) {
    long first = (long) each * communicator.rank();
    double[] values = new double[each];
    Arrays.setAll(values, i -> first + i < length ? elements.applyAsDouble((int) first + i) : 0);
    Tensor shard = shard();
    shard.copyFrom(values);
    return shard;
  }

  /** Room for all ranks' shards. */
  public Tensor whole() {
    return communicator.tensor(DataType.FLOAT64, (long) each * communicator.size());
  }

  public Tensor unpadded(Tensor whole) {
    return whole.slice(0, length);
  }

  public Tensor mine(Tensor whole) {
    return whole.slice((long) each * communicator.rank(), each);
  }

  /** Gives every rank all shards, by a collective on the stream. */
  public void queueAllGather(Tensor shard, Tensor whole) {
    communicator
        .scheduler()
        .onStream("The gathering of the model", () -> communicator.allGather(shard, whole));
  }

  /** Gives each rank its shard of the sum of the ranks' wholes, by a collective on the stream. */
  public void queueSum(Tensor whole, Tensor shard) {
    communicator
        .scheduler()
        .onStream(
            "The sum of the gradients", () -> communicator.reduceScatter(whole, shard, Op.SUM));
  }

  /** This is a collective call. */
  public double[] gather(Tensor shard) {
    try (Tensor whole = whole()) {
      communicator.allGather(shard, whole);
      double[] values = new double[length];
      unpadded(whole).copyTo(values);
      return values;
    }
  }
}
