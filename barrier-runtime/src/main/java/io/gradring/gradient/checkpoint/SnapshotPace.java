package io.gradring.gradient.checkpoint;

import io.gradring.Communicator;
import io.gradring.Op;
import java.time.Duration;

/**
 * Lets all ranks agree on when a snapshot is due: often enough that little work is lost, and so
 * seldom that snapshots take a fiftieth of the time.
 */
public final class SnapshotPace {
  /** For a loop that asks in every step. */
  public static final Duration USUAL_INTERVAL = Duration.ofSeconds(1);

  private static final int WORK_PER_COST = 50;

  /** The first steps say little of the pace. */
  private static final int MAX_GROWTH = 4;

  /** The first snapshots also pay for their memory, and so say little of the cost. */
  private static final int FIRST_SNAPSHOTS = 2;

  private final Communicator communicator;
  private final long minInterval;
  private long dueAt;
  private long polledAt = System.nanoTime();
  private long stride = 1;
  private long longestStride = 1;
  private long untilPoll = 1;
  private int taken;

  public SnapshotPace(Communicator communicator, Duration minInterval) {
    this.communicator = communicator;
    this.minInterval = minInterval.toNanos();
    this.dueAt = polledAt + this.minInterval;
  }

  /** Ask after each step. This is a collective call, but most steps cost nothing. */
  public boolean isDue() {
    return --untilPoll <= 0 && poll();
  }

  /** As {@link #isDue}, for a caller that has itself let {@link #stride} steps pass. */
  public boolean poll() {
    long now = System.nanoTime();
    long stepNanos = Math.max(1, (now - polledAt) / stride);
    long[] stepsLeft = {
      now - dueAt >= 0 ? 0 : Math.min((dueAt - now) / stepNanos + 1, MAX_GROWTH * longestStride)
    };
    // All ranks take part, so each knows that all have committed the snapshot before.
    communicator.allReduce(stepsLeft, Op.MAX);
    polledAt = System.nanoTime();
    stride = Math.max(1, stepsLeft[0]);
    longestStride = Math.max(longestStride, stride);
    untilPoll = stride;
    return stepsLeft[0] == 0;
  }

  /** The steps until the next poll. */
  public long stride() {
    return stride;
  }

  /** Call it once the snapshot that was due has been taken. */
  public void onTaken() {
    long now = System.nanoTime();
    long cost = ++taken > FIRST_SNAPSHOTS ? now - polledAt : 0;
    dueAt = now + Math.max(minInterval, WORK_PER_COST * cost);
    polledAt = now;
  }
}
