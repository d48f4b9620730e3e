package io.gradring.spark.driver;

import io.gradring.GradringException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.function.IntSupplier;
import org.apache.spark.SparkContext;

/**
 * Queues an application's runs until there are slots for them, so that waiting for another run does
 * not count against the start's time limit. That wait ends because each run has limits of its own.
 */
final class RunQueue {
  private static final Map<SparkContext, RunQueue> OF_CONTEXT = new WeakHashMap<>();
  private static final long POLL_MILLIS = 200;

  private final Deque<Thread> queue = new ArrayDeque<>();
  private int taken;

  private RunQueue() {}

  static synchronized RunQueue of(SparkContext context) {
    return OF_CONTEXT.computeIfAbsent(context, unused -> new RunQueue());
  }

  /** {@link #release} must follow, unless {@code whileWaiting} throws. */
  synchronized void take(int workers, IntSupplier slots, Runnable whileWaiting) {
    queue.add(Thread.currentThread());
    try {
      while (queue.peek() != Thread.currentThread()
          || (taken > 0 && taken + workers > slots.getAsInt())) {
        whileWaiting.run();
        wait(POLL_MILLIS);
      }
      taken += workers;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException(
          "The run was interrupted while it waited for other runs to end", e);
    } finally {
      queue.remove(Thread.currentThread());
      notifyAll();
    }
  }

  synchronized void release(int workers) {
    taken -= workers;
    notifyAll();
  }
}
