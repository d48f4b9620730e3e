package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.spark.Gradring;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.spark.Sessions;
import java.io.Closeable;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.commons.io.IOUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.sql.SparkSession;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One executor runs out of file descriptors at each point of a rank's start in turn. */
@Tag("slow")
class OpenFilesIT {
  private static final String SPARE = "test.spareFiles";
  private static final String VICTIM = "test.victim";

  /** Takes all but a few of the victim's descriptors for as long as its task runs. */
  public static final class TakeFiles implements SparkPlugin, ExecutorPlugin {
    private final Deque<Closeable> taken = new ArrayDeque<>();

    @Override
    public DriverPlugin driverPlugin() {
      return null;
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return this;
    }

    @Override
    public synchronized void onTaskStart() {
      TaskContext task = TaskContext.get();
      if (!String.valueOf(task.partitionId()).equals(task.getLocalProperty(VICTIM))) {
        return;
      }
      Command.run("prlimit", "--pid", Long.toString(ProcessHandle.current().pid()), "--nofile=1024")
          .output();
      try {
        while (true) {
          taken.push(new FileInputStream("/dev/null"));
        }
      } catch (FileNotFoundException allAreTaken) {
        giveBack(Integer.parseInt(task.getLocalProperty(SPARE)));
      }
    }

    @Override
    public void onTaskSucceeded() {
      giveBack(Integer.MAX_VALUE);
    }

    @Override
    public void onTaskFailed(TaskFailedReason reason) {
      giveBack(Integer.MAX_VALUE);
    }

    private synchronized void giveBack(int count) {
      for (int i = 0; i < count && !taken.isEmpty(); i++) {
        IOUtils.closeQuietly(taken.pop());
      }
    }
  }

  @Test
  void theRunGivesThatRanksCause() throws IOException {
    try (SparkSession spark = start(3)) {
      Gradring<Object> job = Gradring.on(spark).workers(3);
      job.run((comm, none) -> comm.rank());
      SoftAssertions softly = new SoftAssertions();
      for (int victim = 0; victim < 3; victim++) {
        spark.sparkContext().setLocalProperty(VICTIM, Integer.toString(victim));
        for (int spare = 0; spare < 6; spare++) {
          spark.sparkContext().setLocalProperty(SPARE, Integer.toString(spare));
          softly
              .assertThatThrownBy(() -> job.run((comm, none) -> comm.rank()))
              .as("%d spare", spare)
              .hasMessageContainingAll("on rank " + victim, "many open files", "ulimit -n")
              .hasMessageNotContaining("network");
        }
      }
      softly.assertAll();
    }
  }

  @Test
  void soDoesTheFirstRunOfAnExecutor() throws IOException {
    try (SparkSession spark = start(2)) {
      spark.sparkContext().setLocalProperty(VICTIM, "0");
      spark.sparkContext().setLocalProperty(SPARE, "2");
      assertThatThrownBy(
              () ->
                  Gradring.on(spark)
                      .workers(2)
                      .set("spark.gradring.host.transport", "tcp")
                      // More than a starting executor's other threads can give back meanwhile.
                      .set("spark.gradring.host.socketsPerPeer", "16")
                      .run((comm, none) -> comm.rank()))
          .hasMessageContainingAll("on rank 0", "many open files", "ulimit -n");
    }
  }

  private static SparkSession start(int executors) {
    Needs.that(Command.exists("prlimit"), "prlimit");
    return Sessions.start(
        Sessions.executors(executors)
            .set("spark.plugins", TakeFiles.class.getName())
            .set("spark.gradring.backend", "host")
            .set("spark.gradring.retries", "0")
            .set("spark.gradring.host.socketsPerPeer", "2"));
  }
}
