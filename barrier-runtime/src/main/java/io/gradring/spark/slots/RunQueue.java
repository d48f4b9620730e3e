package io.gradring.spark.slots;

import io.gradring.GradringException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import org.apache.spark.SparkContext;

/**
 * Queues an application's runs until there are slots for them, so that waiting for another run does
 * not count against the start's time limit. That wait ends because each run has limits of its own.
 */
public final class RunQueue {
  private static final Map<SparkContext, RunQueue> OF_CONTEXT = new WeakHashMap<>();
  private static final long POLL_MILLIS = 50;

  private final Deque<Place> waiting = new ArrayDeque<>();
  private final List<Place> admitted = new ArrayList<>();

  private RunQueue() {}

  public static synchronized RunQueue of(SparkContext context) {
    // Every run comes here before it submits a job.
    LateTaskListener.install(context);
    return OF_CONTEXT.computeIfAbsent(context, unused -> new RunQueue());
  }

  /**
   * Returns once this is the first to wait, and may go on. It stays the first until it is admitted
   * or closed.
   */
  public synchronized Place enter(Predicate<Place> mayGoOn, Runnable whileWaiting) {
    Place place = new Place();
    waiting.add(place);
    boolean entered = false;
    try {
      while (waiting.peek() != place || !mayGoOn.test(place)) {
        whileWaiting.run();
        wait(POLL_MILLIS);
      }
      entered = true;
      return place;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException(
          "The run was interrupted while it waited for other runs to end", e);
    } finally {
      if (!entered) {
        place.close();
      }
    }
  }

  /** One attempt's claim on the slots. */
  public final class Place implements AutoCloseable {
    private int workers;
    private boolean running;

    /** The workers of other attempts that all have their slots. */
    public int othersRunning() {
      return others(true);
    }

    /** The workers of other attempts that were admitted, and do not all have slots yet. */
    public int othersStarting() {
      return others(false);
    }

    /** Lets the next in the queue go on. It may be called again with another number. */
    public void admit(int count) {
      change(
          () -> {
            workers = count;
            if (waiting.remove(this)) {
              admitted.add(this);
            }
          });
    }

    public void markRunning() {
      change(() -> running = true);
    }

    @Override
    public void close() {
      change(
          () -> {
            waiting.remove(this);
            admitted.remove(this);
          });
    }

    private int others(boolean areRunning) {
      synchronized (RunQueue.this) {
        return admitted.stream()
            .filter(other -> other != this && other.running == areRunning)
            .mapToInt(other -> other.workers)
            .sum();
      }
    }

    private void change(Runnable change) {
      synchronized (RunQueue.this) {
        change.run();
        RunQueue.this.notifyAll();
      }
    }
  }
}
