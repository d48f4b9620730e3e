package io.gradring.transport.collective;

/** How a range of bytes is divided into blocks, one for each rank, that lie end to end. */
public interface Division {
  /** For the rank after the last, this is the length of the range. */
  long start(int rank);

  default long bytes(int rank) {
    return start(rank + 1) - start(rank);
  }

  /** How much of the rank's block lies in the {@code window} bytes from {@code offset} into it. */
  default long bytes(int rank, long offset, long window) {
    return Math.max(0, Math.min(window, bytes(rank) - offset));
  }

  /** The longest block among so many ranks. */
  default long largest(int ranks) {
    long largest = 0;
    for (int rank = 0; rank < ranks; rank++) {
      largest = Math.max(largest, bytes(rank));
    }
    return largest;
  }
}
