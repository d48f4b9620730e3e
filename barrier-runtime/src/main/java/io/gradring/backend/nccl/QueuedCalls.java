package io.gradring.backend.nccl;

import io.gradring.backend.gpu.QueuedResults;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.transport.Group;
import io.gradring.transport.agreement.QueuedCallCheck;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A rank's collectives that are queued on a stream, from their launch until they have finished and
 * are known to match the other ranks'.
 *
 * <p>The worker does not wait for them, and may even be stuck in a CUDA call of its own. So a
 * watchdog thread compares their signatures and holds them to the deadline. On any failure it
 * aborts NCCL, which frees the stream.
 */
final class QueuedCalls implements QueuedResults, Waiter.Subject {
  /**
   * How far the host may run ahead. A launch would block, with no deadline, at about a thousand.
   */
  private static final int MAX_UNFINISHED = 64;

  private static final int MAX_UNCONFIRMED = 4096;
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  private record Launched(CallSignature call, GpuEvent end) {}

  private final NcclBackend backend;
  private final QueuedCallCheck check;
  private final Queue<Launched> unfinished = new ArrayDeque<>();
  private final Queue<GpuEvent> spareEvents = new ArrayDeque<>();

  /** Written under the lock. A call counts as finished only once NCCL has reported no error. */
  private volatile long launched;

  private volatile long finished;
  private volatile @Nullable CallSignature oldestUnfinished;
  private volatile @Nullable Thread watchdog;
  private volatile boolean watchdogSleeps;
  private volatile boolean stopped;

  QueuedCalls(NcclBackend backend, QueuedCallCheck check) {
    this.backend = backend;
    this.check = check;
  }

  /** Waits until there is room for one more call, and starts its comparison. */
  void admit(Group group, CallSignature call) {
    if (launched - finished >= MAX_UNFINISHED) {
      await(() -> retireUpTo(1) > 0 || launched - finished < MAX_UNFINISHED);
    }
    if (check.unconfirmed() >= MAX_UNCONFIRMED) {
      confirm();
    }
    check.add(group.agreement(), call);
    wakeWatchdog();
  }

  /** Follows the launch of an admitted call. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // Writers hold the lock.
  void track(CallSignature call, GpuStream stream) {
    synchronized (this) {
      GpuEvent end = Objects.requireNonNullElseGet(spareEvents.poll(), backend.gpu::newEvent);
      unfinished.add(new Launched(call, end));
      end.record(stream);
      oldestUnfinished = unfinished.element().call();
      launched++;
    }
    wakeWatchdog();
  }

  @Override
  public void confirm() {
    if (!check.isSettled()) {
      await(
          () -> {
            check.advance();
            return check.isSettled();
          });
    }
  }

  @Override
  public void checkResults() {
    if (launched != finished) {
      checkNccl();
      retireUpTo(MAX_UNFINISHED);
    }
  }

  /** Stops using the sockets, and lets the watchdog end. */
  void stop() {
    stopped = true;
    check.close();
    LockSupport.unpark(watchdog);
  }

  synchronized void close() {
    unfinished.forEach(call -> call.end().close());
    spareEvents.forEach(GpuEvent::close);
  }

  @Override
  public String operation() {
    CallSignature call = oldestUnfinished;
    return call != null
        ? call.toString()
        : check.oldestUnconfirmed().map(CallSignature::toString).orElse("a queued call");
  }

  @Override
  public String waitingFor() {
    return check.isSettled()
        ? "NCCL, or for earlier work on a rank's stream"
        : "the other ranks to queue " + operation();
  }

  @Override
  public boolean isForLatecomer() {
    return !check.isSettled();
  }

  @Override
  public void inspect() {
    check.checkForBlockingCalls();
  }

  private void await(BooleanSupplier condition) {
    new Waiter(backend.health, backend.options.callTimeout()).until(condition, this);
  }

  private void checkNccl() {
    backend.health.check();
    backend.checkCommunicators();
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Writers hold the lock.
  private synchronized int retireUpTo(int most) {
    int reached = 0;
    for (Launched call : unfinished) {
      if (stopped || reached == most || !call.end().isReached()) {
        break;
      }
      reached++;
    }
    if (reached > 0) {
      checkNccl();
      for (int i = 0; i < reached; i++) {
        spareEvents.add(unfinished.remove().end());
      }
      oldestUnfinished = unfinished.isEmpty() ? null : unfinished.element().call();
      finished += reached;
    }
    return reached;
  }

  private void wakeWatchdog() {
    if (watchdog == null) {
      Thread thread = new Thread(this::watch, "gradring-watchdog-rank-" + backend.health.rank());
      thread.setDaemon(true);
      watchdog = thread;
      thread.start();
    } else if (watchdogSleeps) {
      LockSupport.unpark(watchdog);
    }
  }

  private boolean isIdle() {
    return launched == finished && check.isSettled();
  }

  private void watch() {
    Waiter deadline = new Waiter(backend.health, backend.options.callTimeout());
    try {
      backend.device.makeCurrent();
      for (long progress = -1; !stopped; ) {
        watchdogSleeps = true;
        while (isIdle() && !stopped) {
          LockSupport.park(this);
          deadline.reset();
        }
        watchdogSleeps = false;
        LockSupport.parkNanos(this, POLL_NANOS);
        check.advance();
        checkResults();
        long before = progress;
        progress = finished + check.confirmed();
        if (progress != before) {
          deadline.reset();
        }
        deadline.checkDeadline(this);
      }
    } catch (RuntimeException | Error e) {
      if (!stopped) {
        backend.failAndAbort(operation(), e);
      }
    }
  }
}
