package io.gradring.spark.slots;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.spark.Gradring;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkFirehoseListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

class LateTaskIT {
  /** The race is too rare to wait for, so this replays a run's own events in its order. */
  @Test
  void aTaskThatStartsAfterItsStageHasEndedLeavesNoPendingCount()
      throws IOException, TimeoutException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.executors(1)
                .set("spark.dynamicAllocation.enabled", "true")
                .set("spark.dynamicAllocation.shuffleTracking.enabled", "true"))) {
      SparkContext context = spark.sparkContext();
      Map<Class<?>, SparkListenerEvent> last = new ConcurrentHashMap<>();
      context.addSparkListener(
          new SparkFirehoseListener() {
            @Override
            public void onEvent(SparkListenerEvent event) {
              last.put(event.getClass(), event);
            }
          });
      Gradring.on(spark).workers(1).run((comm, none) -> 0);
      context.listenerBus().waitUntilEmpty();

      Stream.of(
              SparkListenerStageSubmitted.class,
              SparkListenerTaskStart.class,
              SparkListenerStageCompleted.class,
              SparkListenerTaskStart.class)
          .map(last::get)
          .toList()
          .forEach(context.listenerBus()::post);
      context.listenerBus().waitUntilEmpty();

      assertThat(
              context
                  .executorAllocationManager()
                  .get()
                  .listener()
                  .pendingTasksPerResourceProfile(0))
          .isZero();
    }
  }
}
