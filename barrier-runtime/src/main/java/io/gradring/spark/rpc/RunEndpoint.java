package io.gradring.spark.rpc;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import org.apache.spark.util.RpcUtils;

/**
 * Exists on the driver for as long as a run does, so that executors can tell when that has ended.
 */
public final class RunEndpoint implements ThreadSafeRpcEndpoint, AutoCloseable {
  private static final long POLL_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final RpcEnv rpcEnv;
  private final RpcEndpointRef registered;

  public RunEndpoint(RpcEnv rpcEnv, String run) {
    this.rpcEnv = rpcEnv;
    this.registered = rpcEnv.setupEndpoint(run, this);
  }

  /** Runs the action on a thread of its own, once the run has ended or its driver is gone. */
  static void afterEnd(SparkEnv env, String run, Runnable action) {
    Runnable watch =
        () -> {
          while (exists(env, run)) {
            LockSupport.parkNanos(POLL_NANOS);
          }
          action.run();
        };
    Thread thread = new Thread(watch, run + "-snapshots");
    thread.setDaemon(true);
    thread.start();
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public void close() {
    rpcEnv.stop(registered);
  }

  private static boolean exists(SparkEnv env, String run) {
    try {
      RpcUtils.makeDriverRef(run, env.conf(), env.rpcEnv());
      return true;
    } catch (Exception gone) { // Scala throws the checked exception undeclared.
      return false;
    }
  }
}
