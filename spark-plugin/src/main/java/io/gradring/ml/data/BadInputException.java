package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.Op;

/** Rows that cannot be fitted. The message reaches the user as an argument error. */
public final class BadInputException extends Exception {
  private static final long serialVersionUID = 1;

  public BadInputException(String message) {
    super(message);
  }

  /** Throws, on every rank, the first problem that any rank has; the others pass an empty one. */
  public static void agree(Communicator communicator, String mine) throws BadInputException {
    int[] first = {mine.isEmpty() ? communicator.size() : communicator.rank()};
    communicator.allReduce(first, Op.MIN);
    if (first[0] < communicator.size()) {
      throw new BadInputException(communicator.broadcastObject(mine, first[0]));
    }
  }

  static BadInputException mixedSizes(InputSpec input, long one, long other) {
    return new BadInputException(
        "the column '%s' has vectors of size %d and of size %d. All must have one size"
            .formatted(input.features(), one, other));
  }
}
