package io.gradring.ml.rows.input;

import io.gradring.Communicator;
import io.gradring.comm.FirstProblem;
import java.util.Optional;

/** Rows that cannot be fitted. The message reaches the user as an argument error. */
public final class BadInputException extends Exception {
  private static final long serialVersionUID = 1;

  public BadInputException(String message) {
    super(message);
  }

  /** Throws, on every rank, the first problem that any rank has; the others pass an empty one. */
  public static void agree(Communicator communicator, String mine) throws BadInputException {
    Optional<String> first = FirstProblem.among(communicator, mine);
    if (first.isPresent()) {
      throw new BadInputException(first.get());
    }
  }

  public static BadInputException mixedSizes(InputSpec input, long one, long other) {
    return new BadInputException(
        "the column '%s' has vectors of size %d and of size %d. All must have one size"
            .formatted(input.features(), one, other));
  }
}
