package io.gradring.gradient.sync;

import io.gradring.Communicator;
import io.gradring.Op;

/**
 * How many examples and ranks take part in a step. Unless the caller has stated it, it is the
 * step's first collective.
 *
 * @param mine this rank's examples
 * @param all those of all ranks
 * @param active the ranks that still have passes to report
 */
record ExampleCounts(long mine, long all, long active) {
  static ExampleCounts take(Communicator communicator, long examples, boolean active) {
    long[] sums = {examples, active ? 1 : 0};
    // Under NCCL even one rank would wait for the GPU here.
    if (communicator.size() > 1) {
      communicator.allReduce(sums, Op.SUM);
    }
    return new ExampleCounts(examples, sums[0], sums[1]);
  }

  double share() {
    return (double) mine / (double) all;
  }
}
