package io.gradring.spark.slots;

import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.Set;
import java.util.WeakHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerSpeculativeTaskSubmitted;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/**
 * Keeps dynamic allocation's count of pending tasks right after a gang is cancelled.
 *
 * <p>Spark may retry a failed rank in the very moment that Gradring cancels its stage. The task's
 * start is then reported after the stage's end, and Spark counts it as minus one pending task for
 * good. Every later job asks for too few executors, and one of a single task waits for ever.
 * Telling the allocation manager of the stage's end once more clears that count.
 */
final class LateTaskListener extends SparkListener {
  /** A late task follows its stage's end within milliseconds. */
  private static final int KEPT_STAGES = 64;

  private static final Set<SparkContext> INSTALLED = Collections.newSetFromMap(new WeakHashMap<>());

  private final SparkListener manager;
  private final Deque<SparkListenerStageCompleted> ended = new ArrayDeque<>();

  private LateTaskListener(SparkListener manager) {
    this.manager = manager;
  }

  /** Does nothing without dynamic allocation, or a second time. */
  static synchronized void install(SparkContext context) {
    if (context.executorAllocationManager().isDefined() && INSTALLED.add(context)) {
      // On the manager's own queue, this hears each event just after the manager does.
      context
          .listenerBus()
          .addToManagementQueue(
              new LateTaskListener(context.executorAllocationManager().get().listener()));
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted end) {
    ended.addFirst(end);
    if (ended.size() > KEPT_STAGES) {
      ended.removeLast();
    }
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart start) {
    endAgain(start.stageId(), start.stageAttemptId());
  }

  @Override
  public void onSpeculativeTaskSubmitted(SparkListenerSpeculativeTaskSubmitted copy) {
    endAgain(copy.stageId(), copy.stageAttemptId());
  }

  private void endAgain(int stage, int attempt) {
    for (SparkListenerStageCompleted end : ended) {
      if (end.stageInfo().stageId() == stage && end.stageInfo().attemptNumber() == attempt) {
        manager.onStageCompleted(end);
      }
    }
  }
}
