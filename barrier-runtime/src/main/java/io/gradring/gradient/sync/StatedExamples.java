package io.gradring.gradient.sync;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.Op;

/** Adds up the steps whose examples the caller stated, so that one call can check them all. */
final class StatedExamples {
  private boolean unchecked;
  private long mine;
  private long stated;

  ExampleCounts add(long myExamples, long stepExamples) {
    unchecked = true;
    mine += myExamples;
    stated += stepExamples;
    return new ExampleCounts(myExamples, stepExamples, 1);
  }

  /** This is a collective call. */
  void check(Communicator communicator) {
    if (!unchecked) {
      return;
    }
    long[] given = {mine};
    communicator.allReduce(given, Op.SUM);
    if (given[0] != stated) {
      throw new GradringException(
          "begin was told of %d examples in all, but the ranks' passes had %d, so the means are wrong. Give each step's examples over all ranks and passes, or leave them out"
              .formatted(stated, given[0]));
    }
    unchecked = false;
  }
}
