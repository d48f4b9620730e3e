package io.gradring.ml.rows.storage;

/** Counts one kind of memory over all of a JVM's fits, so that those which run at once share it. */
final class ProcessQuota {
  private long taken;

  /** Takes all of the bytes, or none. */
  synchronized boolean take(long bytes, long limit) {
    boolean fits = bytes <= limit - taken;
    taken += fits ? bytes : 0;
    return fits;
  }

  /** Returns how many it took. */
  synchronized long takeUpTo(long bytes, long limit) {
    long granted = Math.max(0, Math.min(bytes, limit - taken));
    taken += granted;
    return granted;
  }

  synchronized void release(long bytes) {
    taken -= bytes;
  }
}
