package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.util.Arrays;

/** An all-to-all of arrays, in which only the senders know the parts' lengths. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record UnevenParts(InternalCommunicator communicator, long[] sent, long[] received) {
  /** This rank will send each rank so many values. This is a collective call. */
  public static UnevenParts of(InternalCommunicator communicator, long[] sent) {
    long[] received = new long[sent.length];
    try (Tensor mine = communicator.tensor(DataType.INT64, sent.length);
        Tensor theirs = communicator.tensor(DataType.INT64, sent.length)) {
      mine.copyFrom(sent);
      communicator.allToAll(mine, theirs);
      theirs.copyTo(received);
    }
    return new UnevenParts(communicator, sent, received);
  }

  /** Returns what all ranks send to this one, in their order. This is a collective call. */
  public double[] exchange(double[] values) {
    try (Tensor mine = communicator.tensor(DataType.FLOAT64, values.length);
        Tensor theirs = communicator.tensor(DataType.FLOAT64, Arrays.stream(received).sum())) {
      mine.copyFrom(values);
      communicator.allToAllV(mine, sent, theirs, received);
      return Tensors.toDoubles(theirs);
    }
  }
}
