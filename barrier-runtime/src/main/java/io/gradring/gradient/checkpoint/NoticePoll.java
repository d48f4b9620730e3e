package io.gradring.gradient.checkpoint;

import io.gradring.comm.InternalCommunicator;
import io.gradring.failure.DecommissionNotices;
import java.util.concurrent.TimeUnit;

/**
 * Lets all ranks learn of a decommission notice in the same step. Rank 0 asks the driver about
 * twice a second, and tells the others both the answer and how many steps to let pass until the
 * next time. The steps between cost nothing.
 */
public final class NoticePoll {
  private static final long INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  /** The first steps say little of the pace. */
  private static final int MAX_GROWTH = 4;

  private final InternalCommunicator communicator;
  private long stride = 1;
  private long untilPoll = 1;
  private long polledAt = System.nanoTime();
  private long known;
  private boolean unsaved;
  private boolean unreported;

  public NoticePoll(InternalCommunicator communicator) {
    this.communicator = communicator;
  }

  /** Whether a notice has come since the last checkpoint. This is a collective call. */
  public boolean isDue() {
    communicator.decommissionNotices().ifPresent(this::poll);
    return unsaved;
  }

  public void onSaved(boolean mayMove) {
    unreported |= unsaved && mayMove;
    unsaved = false;
  }

  private void poll(DecommissionNotices notices) {
    // A step later, since the driver may then end the attempt, and a step can save in several
    // folders.
    if (unreported && communicator.rank() == 0) {
      notices.saved(communicator.size());
    }
    unreported = false;
    if (--untilPoll > 0) {
      return;
    }
    long[] answer = new long[2];
    if (communicator.rank() == 0) {
      long now = System.nanoTime();
      answer[0] = notices.count();
      answer[1] =
          Math.max(
              1,
              Math.min(MAX_GROWTH * stride, stride * INTERVAL_NANOS / Math.max(1, now - polledAt)));
      polledAt = now;
    }
    communicator.broadcast(answer, 0);
    unsaved |= answer[0] > known;
    known = answer[0];
    stride = answer[1];
    untilPoll = stride;
  }
}
