package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.Op;

/**
 * Who takes part in a step. Unless the caller has stated it, it is the step's first collective.
 *
 * @param mine this rank's examples
 * @param all those of all ranks
 * @param active the ranks that still have passes to report
 */
record Census(long mine, long all, long active) {
  static Census take(Communicator communicator, long examples, boolean active) {
    long[] sums = {examples, active ? 1 : 0};
    // Under NCCL even one rank would wait for the GPU here.
    if (communicator.size() > 1) {
      communicator.allReduce(sums, Op.SUM);
    }
    return new Census(examples, sums[0], sums[1]);
  }

  double share() {
    return (double) mine / (double) all;
  }
}
