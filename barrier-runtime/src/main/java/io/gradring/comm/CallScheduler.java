package io.gradring.comm;

import io.gradring.bridge.BridgeException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.memory.TensorAllocator;
import io.gradring.spi.Device;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rank's calls, each of which may be several steps over its communicators and kernels. There
 * are three kinds of call: {@link #blocking}, {@link #async} on the communication thread, and
 * {@link #onStream}.
 *
 * <p>Whatever the steps throw fails the rank, since its peers would be left half way. The message
 * names the purpose of the outermost call.
 */
public final class CallScheduler {
  private final RankHealth health;
  private final TensorAllocator tensors;
  private final Device device;
  private final CallOrder order;

  // These two belong to the thread whose call is running.
  private @Nullable Object outermostPurpose;
  private boolean queueing;

  private volatile @Nullable String reservation;

  CallScheduler(RankHealth health, TensorAllocator tensors, Device device) {
    this.health = health;
    this.tensors = tensors;
    this.device = device;
    this.order = new CallOrder(health.rank(), health.meter());
  }

  /** Runs the steps on this thread, after the rank's earlier calls. */
  public <V> V blocking(Object purpose, Supplier<V> steps) {
    enter();
    Object outer = outermostPurpose;
    outermostPurpose = outer == null ? purpose : outer;
    try {
      health.check();
      return steps.get();
    } catch (RuntimeException | Error e) {
      throw fail(purpose, e);
    } finally {
      outermostPurpose = outer;
      leave();
    }
  }

  /** As {@link #blocking}, for steps with no result. */
  public void runBlocking(Object purpose, Runnable steps) {
    blocking(
        purpose,
        () -> {
          steps.run();
          return purpose;
        });
  }

  /**
   * Runs the steps on the communication thread and its stream, after the work queued so far.
   *
   * @param last runs whatever becomes of the steps, also if they never start
   */
  public CompletableFuture<Void> async(Object purpose, Runnable steps, Runnable last) {
    boolean queued = false;
    try {
      order.enterQueue();
      try {
        Runnable onSideStream = moveToSideStream(purpose, steps);
        CompletableFuture<Void> result =
            order.defer(() -> runDeferred(purpose, onSideStream, last));
        queued = true;
        return result;
      } finally {
        order.leave();
      }
    } finally {
      if (!queued) {
        last.run();
      }
    }
  }

  /**
   * Runs the steps on this thread, but their collectives on tensors are only queued, where the
   * backend has a stream. All ranks must make a collective in the same form.
   */
  public void onStream(Object purpose, Runnable steps) {
    runBlocking(
        purpose,
        () -> {
          boolean outer = queueing;
          queueing = true;
          try {
            steps.run();
          } finally {
            queueing = outer;
          }
        });
  }

  /**
   * Queues the steps so that they overlap with the worker's later work. {@link #join} must follow.
   *
   * @param mayWait whether they need a result on the host. If not, a GPU needs no thread for them,
   *     and the future is complete at once
   */
  public CompletableFuture<Void> fork(Object purpose, boolean mayWait, Runnable steps) {
    if (mayWait || !device.isGpu()) {
      return async(purpose, () -> onStream(purpose, steps), () -> {});
    }
    onStream(purpose, () -> device.fork(steps));
    return CompletableFuture.completedFuture(null);
  }

  /** Makes later work on the stream follow what was forked. A rank that has ended needs none. */
  public void join() {
    try {
      if (!health.hasFailed()) {
        health.check();
        device.join();
      }
    } catch (BridgeException | RankFailure e) {
      throw health.fail("The join of the streams", e);
    }
  }

  /**
   * Until {@link #release}, refuses with this reason every call on a communicator that is not a
   * step of a call made here. That is for calls which ranks start at different moments, so that no
   * other call has a fixed place among them.
   */
  public void reserve(String reason) {
    checkUnreserved();
    reservation = reason;
  }

  public void release() {
    reservation = null;
  }

  /** Async calls passed this check when they were queued. */
  void checkUnreserved() {
    String reason = reservation;
    if (reason != null && !order.isInCall()) {
      throw new IllegalStateException(
          "Cannot use the communicator of rank " + health.rank() + ": " + reason);
    }
  }

  /**
   * Begins a blocking call with no lambda, and so with no allocation. {@link #leave} must follow. A
   * rank closes only between calls, so a call that has begun finds the backend open.
   */
  void enter() {
    order.enter();
    if (tensors.isClosed()) {
      order.leave();
      throw tensors.closedError();
    }
  }

  void leave() {
    order.leave();
  }

  boolean isQueueing() {
    return queueing;
  }

  /** Records the failure of the running call, and returns the exception to throw. */
  RankFailure fail(Object operation, Throwable cause) {
    Object purpose = outermostPurpose;
    return health.fail(purpose == null ? operation : purpose, cause);
  }

  void close() {
    order.close();
  }

  private Runnable moveToSideStream(Object purpose, Runnable steps) {
    try {
      health.check();
      return device.onSideStream(steps);
    } catch (RuntimeException | Error e) {
      throw health.fail(purpose, e);
    }
  }

  private void runDeferred(Object purpose, Runnable steps, Runnable last) {
    try {
      steps.run();
    } catch (RuntimeException | Error e) {
      throw health.fail(purpose, e);
    } finally {
      last.run();
    }
  }
}
