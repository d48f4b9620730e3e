package io.gradring.spark.rpc;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Gives a gang what a barrier stage has from Spark: no rank starts before all have slots, and each
 * rank runs once.
 *
 * <p>The first task to claim a rank has it. A copy, whether Spark retries or speculates, is never
 * granted it, and waits to be killed: to fail would count against the stage, and to succeed would
 * stand for the rank's result.
 */
public final class GangAssembly {
  private final int size;
  private final Map<Integer, Long> tasks = new HashMap<>();
  private final List<Consumer<Boolean>> holders = new ArrayList<>();
  private final List<Consumer<Boolean>> copies = new ArrayList<>();
  private final Map<Integer, String> lostOnTheWay = new HashMap<>();
  private @Nullable String failure;
  private boolean released;
  private int arrived;

  public GangAssembly(int size) {
    this.size = size;
  }

  /** The ranks that had come by the release, or so far. */
  public synchronized int arrived() {
    return arrived;
  }

  public synchronized boolean isReleased() {
    return released;
  }

  /** Whether Spark has started a rank's task again. */
  public synchronized boolean hasCopies() {
    return !copies.isEmpty();
  }

  /** Counts only for a task that holds a rank. */
  public synchronized void onTaskFailed(long task, String reason) {
    if (failure == null && tasks.containsValue(task)) {
      failure = reason;
    }
  }

  /** Hears of every stage's tasks, and keeps those that may have been on their way to a rank. */
  public synchronized void onExecutorLost(int stage, int partition, String reason) {
    if (partition < size && !tasks.containsKey(partition)) {
      lostOnTheWay.putIfAbsent(stage, reason);
    }
  }

  public synchronized boolean hasLosses() {
    return !lostOnTheWay.isEmpty();
  }

  /**
   * Why a task of the gang's stage was lost before it had claimed its rank. Spark's own retry is
   * not enough: dynamic allocation may never start an executor for it, and the lost task's claim
   * may still arrive.
   */
  public synchronized Optional<String> lossBeforeClaim(int stage) {
    return Optional.ofNullable(lostOnTheWay.get(stage));
  }

  /** Why the first rank's task failed, in Spark's words. */
  public synchronized Optional<String> failure() {
    return Optional.ofNullable(failure);
  }

  /** Lets the ranks go on, also those that have yet to come. */
  public synchronized void release() {
    released = true;
    answer(holders, true);
  }

  /**
   * Has the waiting tasks ask again, before their deadlines. So the driver decides how long a gang
   * may wait.
   */
  public synchronized void renew() {
    answer(holders, false);
    answer(copies, false);
  }

  synchronized void claim(int rank, long task, Consumer<Boolean> reply) {
    (tasks.computeIfAbsent(rank, first -> task) == task ? holders : copies).add(reply);
    arrived = released ? arrived : tasks.size();
    if (released || arrived == size) {
      release();
    }
  }

  private static void answer(List<Consumer<Boolean>> replies, boolean granted) {
    replies.forEach(reply -> reply.accept(granted));
    replies.clear();
  }
}
