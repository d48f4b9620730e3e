package io.gradring.nccl;

import io.gradring.bridge.CudaEvent;
import io.gradring.bridge.CudaStream;
import io.gradring.core.Call;
import io.gradring.core.Waiter;
import io.gradring.transport.Group;
import io.gradring.transport.Mesh;
import io.gradring.transport.QueuedCallCheck;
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
final class QueuedCalls implements Waiter.Subject {
  /**
   * How far the host may run ahead. A launch would block, with no deadline, at about a thousand.
   */
  private static final int MOST_UNFINISHED = 64;

  private static final int MOST_UNCONFIRMED = 4096;
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  private record Launched(Call call, CudaEvent end) {}

  private final NcclEngine engine;
  private final QueuedCallCheck check;
  private final Queue<Launched> unfinished = new ArrayDeque<>();
  private final Queue<CudaEvent> spareEvents = new ArrayDeque<>();

  /** Written under the lock. A call counts as finished only once NCCL has reported no error. */
  private volatile long launched;

  private volatile long finished;
  private volatile @Nullable Call oldestUnfinished;
  private volatile @Nullable Thread watchdog;
  private volatile boolean watchdogSleeps;
  private volatile boolean stopped;

  QueuedCalls(NcclEngine engine, Mesh mesh) {
    this.engine = engine;
    this.check = new QueuedCallCheck(mesh);
  }

  /** Waits until there is room for one more call, and starts its comparison. */
  void admit(Group group, Call call) {
    if (launched - finished >= MOST_UNFINISHED) {
      await(() -> retireUpTo(1) > 0 || launched - finished < MOST_UNFINISHED);
    }
    if (check.unconfirmed() >= MOST_UNCONFIRMED) {
      confirm();
    }
    check.add(group, call);
    wakeWatchdog();
  }

  /** Follows the launch of an admitted call. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // Writers hold the lock.
  void track(Call call, CudaStream stream) {
    synchronized (this) {
      CudaEvent end = Objects.requireNonNullElseGet(spareEvents.poll(), CudaEvent::new);
      unfinished.add(new Launched(call, end));
      end.record(stream);
      oldestUnfinished = unfinished.element().call();
      launched++;
    }
    wakeWatchdog();
  }

  /** Returns once all ranks are known to have queued the same calls. */
  void confirm() {
    if (!check.isSettled()) {
      await(
          () -> {
            check.advance();
            return check.isSettled();
          });
    }
  }

  /** Follows a wait for a stream. NCCL's kernels also end on an error, and leave a wrong result. */
  void checkResults() {
    if (launched != finished) {
      checkNccl();
      retireUpTo(MOST_UNFINISHED);
    }
  }

  /** Leaves the mesh alone from now on, and lets the watchdog end. */
  void stop() {
    stopped = true;
    check.close();
    LockSupport.unpark(watchdog);
  }

  synchronized void close() {
    unfinished.forEach(call -> call.end().close());
    spareEvents.forEach(CudaEvent::close);
  }

  @Override
  public String operation() {
    Call call = oldestUnfinished;
    return call != null
        ? call.toString()
        : check.oldestUnconfirmed().map(Call::toString).orElse("a queued call");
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
    new Waiter(engine.health, engine.options.callLimit()).until(condition, this);
  }

  private void checkNccl() {
    engine.health.check();
    engine.checkCommunicators();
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
      Thread thread = new Thread(this::watch, "gradring-watchdog-rank-" + engine.health.rank());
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
    Waiter deadline = new Waiter(engine.health, engine.options.callLimit());
    try {
      engine.device.makeCurrent();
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
        engine.failAndAbort(operation(), e);
      }
    }
  }
}
