package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;

/**
 * Cuts float64 vectors of one length into an equal shard for each rank, padded with zeros. A narrow
 * vector is not cut: every rank's shard is all of it, and every rank repeats the solver's work.
 * That takes less time than the round trips that it saves.
 */
public final class VectorShards {
  /** L-BFGS's memory is then 3 MB, which it reads twice in an iteration. */
  private static final int LONGEST_REPLICATED = 1 << 14;

  private static final int CACHE_LINE = 8;

  private final InternalCommunicator communicator;
  private final int length;
  private final boolean replicated;
  private final int parts;
  private final int each;
  private final long first;

  /** This is a collective call. */
  public VectorShards(InternalCommunicator communicator, int length) {
    this.communicator = communicator;
    this.length = length;
    this.replicated = length <= LONGEST_REPLICATED && computeAlike(communicator);
    this.parts = replicated ? 1 : communicator.size();
    this.each = ((length - 1) / (CACHE_LINE * parts) + 1) * CACHE_LINE;
    this.first = replicated ? 0 : (long) each * communicator.rank();
  }

  public int length() {
    return length;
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
    double[] values = new double[each];
    Arrays.setAll(values, i -> first + i < length ? elements.applyAsDouble((int) first + i) : 0);
    Tensor shard = shard();
    shard.copyFrom(values);
    return shard;
  }

  /** Room for a whole vector, with its padding. */
  public Tensor whole() {
    return communicator.tensor(DataType.FLOAT64, paddedLength());
  }

  public Tensor unpadded(Tensor whole) {
    return whole.slice(0, length);
  }

  public Tensor mine(Tensor whole) {
    return whole.slice(first, each);
  }

  /** Gives every rank the whole vector, by a collective on the stream if it is cut. */
  public void queueAllGather(Tensor shard, Tensor whole) {
    if (replicated) {
      communicator.kernels().copy(shard, whole);
    } else {
      communicator
          .scheduler()
          .onStream("The gathering of the model", () -> communicator.allGather(shard, whole));
    }
  }

  /** The shard's part of one element of the vector: that element, or none. */
  public Optional<Tensor> element(Tensor shard, int index) {
    return index >= first && index < first + each
        ? Optional.of(shard.slice(index - first, 1))
        : Optional.empty();
  }

  /** Gives every rank one element of the vector, by a collective on the stream if it is cut. */
  public void queueBroadcast(Tensor shard, int index, Tensor value) {
    Kernels kernels = communicator.kernels();
    element(shard, index)
        .ifPresentOrElse(own -> kernels.copy(own, value), () -> kernels.fill(value, 0));
    if (!replicated) {
      communicator.allReduceOnStream(value, Op.SUM);
    }
  }

  /** This is a collective call. */
  public double[] gather(Tensor shard) {
    try (Tensor whole = whole()) {
      queueAllGather(shard, whole);
      double[] values = new double[length];
      unpadded(whole).copyTo(values);
      return values;
    }
  }

  boolean isReplicated() {
    return replicated;
  }

  long paddedLength() {
    return (long) each * parts;
  }

  /** Processors of different kinds round differently, so their copies would drift apart. */
  private static boolean computeAlike(InternalCommunicator communicator) {
    long kind = communicator.kernels().arithmetic().hashCode();
    long[] extremes = {kind, -kind};
    communicator.allReduce(extremes, Op.MAX);
    return extremes[0] == -extremes[1];
  }
}
