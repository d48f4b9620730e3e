package io.gradring.backend.host.algorithm;

/** How a range of bytes is divided among ranks. It is set anew for each use. */
final class Shares {
  static final int CACHE_LINE = 64;

  private long total;
  private long stride;
  private int firstOwner;

  /** Nearly equal shares for the first {@code owners} ranks, which begin on cache lines. */
  Shares even(long bytes, int owners) {
    long lines = (bytes + CACHE_LINE - 1) / CACHE_LINE;
    return set(bytes, (lines + owners - 1) / owners * CACHE_LINE, 0);
  }

  Shares exactly(long partBytes, int ranks) {
    return set(partBytes * ranks, partBytes, 0);
  }

  Shares allTo(int owner, long bytes) {
    return set(bytes, bytes, owner);
  }

  long start(int rank) {
    return Math.min(total, Math.max(0, rank - firstOwner) * stride);
  }

  long bytes(int rank) {
    return start(rank + 1) - start(rank);
  }

  /** How much of the rank's share lies in the {@code window} bytes from {@code offset} into it. */
  long bytes(int rank, long offset, long window) {
    return Math.max(0, Math.min(window, bytes(rank) - offset));
  }

  long largest() {
    return Math.min(stride, total);
  }

  long total() {
    return total;
  }

  private Shares set(long bytes, long shareBytes, int first) {
    total = bytes;
    stride = shareBytes;
    firstOwner = first;
    return this;
  }
}
