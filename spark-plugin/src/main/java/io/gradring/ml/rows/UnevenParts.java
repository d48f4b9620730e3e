package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.util.Arrays;

/**
 * An all-to-all of arrays, in which only the senders know the parts' lengths. On a backend that has
 * no sends, each rank broadcasts its array in turn, and the others keep their parts of it.
 */
public final class UnevenParts {
  private final InternalCommunicator communicator;

  /** How many values each rank sends to each. */
  private final long[][] counts;

  private UnevenParts(InternalCommunicator communicator, long[][] counts) {
    this.communicator = communicator;
    this.counts = counts;
  }

  /** This rank will send each rank so many values. This is a collective call. */
  public static UnevenParts of(InternalCommunicator communicator, long[] sent) {
    int ranks = sent.length;
    long[][] counts = new long[ranks][];
    try (Tensor mine = communicator.tensor(DataType.INT64, ranks);
        Tensor all = communicator.tensor(DataType.INT64, (long) ranks * ranks)) {
      mine.copyFrom(sent);
      communicator.allGather(mine, all);
      long[] flat = new long[ranks * ranks];
      all.copyTo(flat);
      Arrays.setAll(counts, rank -> Arrays.copyOfRange(flat, rank * ranks, (rank + 1) * ranks));
    }
    return new UnevenParts(communicator, counts);
  }

  /** Returns what all ranks send to this one, in their order. This is a collective call. */
  public double[] exchange(double[] values) {
    int rank = communicator.rank();
    long[] received = Arrays.stream(counts).mapToLong(sent -> sent[rank]).toArray();
    try (Tensor mine = communicator.tensor(DataType.FLOAT64, values.length);
        Tensor theirs = communicator.tensor(DataType.FLOAT64, Arrays.stream(received).sum())) {
      mine.copyFrom(values);
      if (communicator.hasTransfers()) {
        communicator.allToAllV(mine, counts[rank], theirs, received);
      } else {
        broadcastInTurn(mine, theirs);
      }
      return Tensors.toDoubles(theirs);
    }
  }

  private void broadcastInTurn(Tensor mine, Tensor theirs) {
    int rank = communicator.rank();
    long filled = 0;
    for (int root = 0; root < counts.length; root++) {
      long[] sent = counts[root];
      try (Tensor whole = communicator.tensor(DataType.FLOAT64, Arrays.stream(sent).sum())) {
        if (root == rank) {
          communicator.kernels().copy(mine, whole);
        }
        communicator.broadcast(whole, root);
        Tensor part = whole.slice(Arrays.stream(sent, 0, rank).sum(), sent[rank]);
        communicator.kernels().copy(part, theirs.slice(filled, sent[rank]));
        filled += sent[rank];
      }
    }
  }
}
