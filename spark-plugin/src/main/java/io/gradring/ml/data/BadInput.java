package io.gradring.ml.data;

import io.gradring.Communicator;

/** Rows that cannot be fitted. The message reaches the user as an argument error. */
public final class BadInput extends Exception {
  private static final long serialVersionUID = 1;

  public BadInput(String message) {
    super(message);
  }

  /** Throws, on every rank, the first problem that any rank has; the others pass an empty one. */
  static void agree(Communicator communicator, String mine) throws BadInput {
    for (String problem : communicator.allGatherObject(mine)) {
      if (!problem.isEmpty()) {
        throw new BadInput(problem);
      }
    }
  }

  static BadInput mixedSizes(Input input, long one, long other) {
    return new BadInput(
        "the column '%s' has vectors of size %d and of size %d. All must have one size"
            .formatted(input.features(), one, other));
  }
}
