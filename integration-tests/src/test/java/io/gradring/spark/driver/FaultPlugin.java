package io.gradring.spark.driver;

import io.gradring.testing.gpu.Simulation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** Holds a victim back from the rendezvous, and notes when each failed task has ended. */
public final class FaultPlugin implements SparkPlugin, ExecutorPlugin {
  static final String PROPERTY = "test.fault";

  private volatile Fault fault;
  private volatile int rank;

  static String encode(Fault fault) {
    return Base64.getEncoder().encodeToString(SerializationUtils.serialize(fault));
  }

  static Path ended(Fault fault, int rank) {
    return Path.of(fault.folder(), "ended-" + rank);
  }

  @Override
  public DriverPlugin driverPlugin() {
    return null;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return this;
  }

  @Override
  public void onTaskStart() {
    String encoded = TaskContext.get().getLocalProperty(PROPERTY);
    fault =
        encoded == null
            ? null
            : SerializationUtils.deserialize(Base64.getDecoder().decode(encoded));
    rank = TaskContext.get().partitionId();
    if (fault == null || rank != fault.victim() || !fault.isDue(Fault.Moment.RENDEZVOUS)) {
      return;
    }
    if (fault.way() == Fault.Way.NCCL) {
      holdInsideNccl(fault);
    } else {
      Fault.signal(fault.ready(), ProcessHandle.current().pid());
      while (fault.isDue(Fault.Moment.RENDEZVOUS)) {
        LockSupport.parkNanos(1_000_000);
      }
    }
  }

  @Override
  public void onTaskFailed(TaskFailedReason reason) {
    Simulation.clearFaults();
    if (fault != null && !Files.exists(ended(fault, rank))) {
      Fault.signal(ended(fault, rank), System.currentTimeMillis());
    }
  }

  private static void holdInsideNccl(Fault fault) {
    Simulation.inject("hang_init");
    new Thread(
            () -> {
              while (Simulation.counter("inits_waiting") == 0
                  && fault.isDue(Fault.Moment.RENDEZVOUS)) {
                LockSupport.parkNanos(1_000_000);
              }
              Fault.signal(fault.ready(), ProcessHandle.current().pid());
            })
        .start();
  }
}
