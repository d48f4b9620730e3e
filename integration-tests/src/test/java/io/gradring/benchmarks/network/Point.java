package io.gradring.benchmarks.network;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;

/** One collective of float32 at one size. For a collective with parts, that is the whole's. */
record Point(Collective collective, int bytes) {
  private static final Set<Collective> WITH_PARTS =
      EnumSet.of(Collective.ALL_GATHER, Collective.REDUCE_SCATTER, Collective.ALL_TO_ALL);

  /** The elements of one part, of which there is at least one. */
  int count(int ranks) {
    int whole = bytes / Float.BYTES;
    return WITH_PARTS.contains(collective) ? Math.max(1, whole / ranks) : whole;
  }

  CallSignature signature(int ranks) {
    return new CallSignature().set(collective, DataType.FLOAT32, count(ranks), Op.SUM, 0);
  }

  double microseconds(Communicator comm, SharedStopwatch stopwatch, int samples) {
    int count = count(comm.size());
    int whole = WITH_PARTS.contains(collective) ? count * comm.size() : count;
    try (Tensor values = comm.tensor(DataType.FLOAT32, whole);
        Tensor other = comm.tensor(DataType.FLOAT32, whole)) {
      float[] ones = new float[whole];
      Arrays.fill(ones, 1);
      values.copyFrom(ones);
      Tensor part = other.slice(whole == count ? 0 : (long) comm.rank() * count, count);
      return stopwatch.medianMicroseconds(
          samples,
          switch (collective) {
            case ALL_REDUCE -> () -> comm.allReduce(values, Op.SUM);
            case BROADCAST -> () -> comm.broadcast(values, 0);
            case REDUCE -> () -> comm.reduce(values, Op.SUM, 0);
            case ALL_GATHER -> () -> comm.allGather(part, other);
            case REDUCE_SCATTER -> () -> comm.reduceScatter(values, part, Op.SUM);
            case ALL_TO_ALL -> () -> comm.allToAll(values, other);
            default -> comm::barrier;
          });
    }
  }
}
