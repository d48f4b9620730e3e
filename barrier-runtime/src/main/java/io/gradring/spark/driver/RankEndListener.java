package io.gradring.spark.driver;

import io.gradring.spark.rpc.GangAssembly;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/**
 * Hears when a gang's rank fails. Spark would retry that task alone, where it ends a barrier stage.
 *
 * <p>An application has one, which stays: to remove the last listener of Spark's shared queue waits
 * for the queue's thread, with no deadline.
 */
final class RankEndListener extends SparkListener {
  private static final Map<SparkContext, RankEndListener> OF_CONTEXT = new WeakHashMap<>();

  private final Set<GangAssembly> gangs = ConcurrentHashMap.newKeySet();

  private RankEndListener() {}

  static synchronized RankEndListener of(SparkContext context) {
    return OF_CONTEXT.computeIfAbsent(
        context,
        first -> {
          RankEndListener listener = new RankEndListener();
          first.addSparkListener(listener);
          return listener;
        });
  }

  void watch(GangAssembly gang) {
    gangs.add(gang);
  }

  void forget(GangAssembly gang) {
    gangs.remove(gang);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd end) {
    if (end.reason() instanceof TaskFailedReason reason) {
      gangs.forEach(gang -> gang.onTaskFailed(end.taskInfo().taskId(), reason.toErrorString()));
    }
    if (end.reason() instanceof ExecutorLostFailure lost) {
      gangs.forEach(
          gang -> gang.onExecutorLost(end.stageId(), end.taskInfo().index(), lost.toErrorString()));
    }
  }
}
