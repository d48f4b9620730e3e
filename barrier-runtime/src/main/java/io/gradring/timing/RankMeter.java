package io.gradring.timing;

import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/**
 * Measures a rank's time in calls and in waits. Calls come one at a time, so each count has one
 * writer and needs no fence; any thread may read.
 */
public final class RankMeter {
  /**
   * A rank's counts so far, with times in nanoseconds.
   *
   * @param bytes those of the tensors and arrays in its calls
   * @param busy the time in calls on any thread, less that of waiting
   * @param communication the same on the worker's thread, with its waits for async calls
   * @param waiting the worker's time in calls that other ranks had not reached
   */
  public record Reading(
      long elapsed, long calls, long bytes, long busy, long communication, long waiting) {
    public static final Reading NONE = new Reading(0, 0, 0, 0, 0, 0);

    public long compute() {
      return Math.max(0, elapsed - communication - waiting);
    }
  }

  /** What {@link #begin} gives for a call that takes about as long as reading the clock. */
  static final long UNTIMED = Long.MIN_VALUE;

  /**
   * Of such calls, one in so many is timed and stands for all. A prime, so that no loop keeps in
   * step with it.
   */
  private static final int SAMPLED = 31;

  /** A sample that took longer was held up, which the calls that it stands for were not. */
  private static final long LONGEST_BRIEF_NANOS = 5_000;

  private static final int CALLS = 0;
  private static final int BYTES = 1;
  private static final int BUSY = 2;
  private static final int COMMUNICATION = 3;
  private static final int WAITING = 4;

  private final AtomicLongArray counts = new AtomicLongArray(5);
  private volatile long startedAt;
  private volatile @Nullable Thread worker;
  private @Nullable CallSpans spans;
  private @Nullable Thread caller;
  private long waitedInCall;
  private int untimed;
  private boolean sampling;

  /** Call it on the worker's thread. */
  public void start(@Nullable CallSpans timeline) {
    spans = timeline;
    startedAt = System.nanoTime();
    worker = Thread.currentThread();
  }

  public Reading read() {
    return worker == null
        ? Reading.NONE
        : new Reading(
            System.nanoTime() - startedAt,
            counts.getOpaque(CALLS),
            counts.getOpaque(BYTES),
            counts.getOpaque(BUSY),
            counts.getOpaque(COMMUNICATION),
            counts.getOpaque(WAITING));
  }

  /** {@link #end} must follow, with what this returns. */
  public long begin(boolean brief) {
    caller = Thread.currentThread();
    waitedInCall = 0;
    sampling = brief && spans == null;
    if (sampling && ++untimed < SAMPLED) {
      return UNTIMED;
    }
    return System.nanoTime();
  }

  /** {@code collective} is the code that the timeline names the call by. */
  public void end(long began, int collective, long bytes) {
    boolean onWorker = caller == worker;
    caller = null;
    add(CALLS, 1);
    add(BYTES, bytes);
    if (began == UNTIMED) {
      return;
    }
    long took = System.nanoTime() - began;
    long busy = took - waitedInCall;
    if (sampling) {
      busy += (SAMPLED - 1) * Math.min(busy, LONGEST_BRIEF_NANOS);
      untimed = 0;
    }
    add(BUSY, busy);
    if (onWorker) {
      add(COMMUNICATION, busy);
    }
    if (spans != null) {
      spans.add(collective, !onWorker, began, took, waitedInCall, bytes);
    }
  }

  /** A pause for ranks that have not reached the current call. */
  public void waited(long nanos) {
    if (Thread.currentThread() == caller) {
      waitedInCall += nanos;
      add(WAITING, caller == worker ? nanos : 0);
    }
  }

  /** A wait for async or queued calls to end. */
  public void blocked(long nanos) {
    if (Thread.currentThread() == worker) {
      add(COMMUNICATION, nanos);
    }
  }

  private void add(int index, long amount) {
    counts.setOpaque(index, counts.getOpaque(index) + amount);
  }
}
