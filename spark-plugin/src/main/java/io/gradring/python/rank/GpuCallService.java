package io.gradring.python.rank;

import io.gradring.comm.InternalCommunicator;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.failure.Waiter;
import io.gradring.signature.ExternalCall;
import io.gradring.transport.agreement.ExternalCallCheck;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Checks the calls that a Python process makes through PyTorch's NCCL, which compares nothing.
 *
 * <p>Python logs each call and goes on. A watchdog thread here compares the calls with the other
 * ranks', and holds them to the deadline. So the check needs neither Python's lock nor the GPU, and
 * goes on while the task's thread is in a collective of the host.
 *
 * <p>A request is a byte and two longs, as {@code call_log.py} packs them.
 */
public final class GpuCallService implements RankService {
  private static final byte OPEN = 0;
  private static final byte CONFIRM_SERIES = 1;
  private static final byte CONFIRM_ALL = 2;

  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long LAST_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

  /** Shorter than the driver waits for the cause of a failure. */
  private static final long ROLL_CALL_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final String ANY_CALL = "a call on the GPU";

  private record Wait(ExternalCall call, boolean isForLatecomer) {}

  private final class Subject implements Waiter.Subject {
    @Override
    public String operation() {
      return currentWait().map(wait -> wait.call().toString()).orElse(ANY_CALL);
    }

    @Override
    public String waitingFor() {
      return currentWait().map(Wait::isForLatecomer).orElse(true)
          ? "the other ranks to make this call"
          : "NCCL to connect the ranks, or for earlier work on the GPU. Check that they reach each"
              + " other on the interface in spark.gradring.nccl.env.NCCL_SOCKET_IFNAME";
    }
  }

  private final RankHealth health;
  private final Timeout timeout;
  private final ExternalCallCheck check;
  private final Subject subject = new Subject();
  private volatile @Nullable GpuCallLog log;
  private volatile boolean returned;
  private volatile boolean closed;

  public GpuCallService(InternalCommunicator comm, Timeout timeout) {
    this.health = comm.health();
    this.timeout = timeout;
    this.check = comm.newExternalCallCheck();
  }

  @Override
  public byte[] serve(byte[] request) throws IOException {
    ByteBuffer fields = ByteBuffer.wrap(request);
    byte kind = fields.get();
    long first = fields.getLong();
    switch (kind) {
      case OPEN -> open("/proc/" + first + "/fd/" + fields.getLong());
      case CONFIRM_SERIES -> await(() -> check.isConfirmed(first));
      case CONFIRM_ALL -> confirmAll();
      default -> throw new IllegalStateException("Python made the unknown request " + kind);
    }
    return new byte[0];
  }

  @Override
  public void beforeFinish() {
    await(() -> check.unconfirmed() == 0);
    synchronized (this) {
      check.markReturn();
      returned = true;
    }
  }

  /**
   * Python has failed. A mismatch may have caused that, through wrong sums or an error of NCCL's,
   * and gets a moment to be found and reported first.
   */
  void beforeFailure(RankFailure.Kind kind) throws IOException {
    readLastCalls();
    long deadline = System.nanoTime() + LAST_CHECK_NANOS;
    while (hasUnconfirmedCalls() && !health.hasFailed() && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(POLL_NANOS);
    }
    // Only PyTorch's watchdog sees a call that all ranks have made and the GPU never ends. Ranks
    // that it ends say so, and the driver names those that stay silent.
    if (kind != RankFailure.Kind.PRIMARY && log != null) {
      health.supervisor().stalled(subject.operation(), 0);
    }
    deadline = System.nanoTime() + ROLL_CALL_NANOS;
    while (kind == RankFailure.Kind.TIMEOUT && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(ROLL_CALL_NANOS / 10);
      health.supervisor().stalled(subject.operation(), 0);
    }
  }

  @Override
  public synchronized void close() throws IOException {
    closed = true;
    check.close();
    if (log != null) {
      log.close();
    }
  }

  private void open(String pipe) throws IOException {
    if (log != null) {
      throw new IllegalStateException("Cannot log GPU calls twice on rank " + health.rank());
    }
    log = new GpuCallLog(new FileInputStream(pipe), check);
    Thread watchdog = new Thread(this::watch, "gradring-python-watchdog-rank-" + health.rank());
    watchdog.setDaemon(true);
    watchdog.start();
  }

  /** Every rank of the run asks for this at the same point. */
  private void confirmAll() {
    await(
        () -> {
          check.mark();
          return true;
        });
    await(check::isComparedUpToMark);
  }

  /** Waits until all that Python has logged is read, and the condition holds. */
  private void await(BooleanSupplier condition) {
    try {
      new Waiter(health, timeout).until(() -> advanceAndTest(condition), subject);
    } catch (RuntimeException e) {
      throw health.fail(subject.operation(), e);
    }
  }

  private synchronized boolean advanceAndTest(BooleanSupplier condition) {
    return advance() && condition.getAsBoolean();
  }

  /** Returns whether the check has all calls that Python has logged. */
  private synchronized boolean advance() {
    GpuCallLog calls = log;
    if (calls == null || closed) {
      return true;
    }
    try {
      calls.read();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    check.advance();
    return !calls.isBehind();
  }

  private synchronized void readLastCalls() throws IOException {
    GpuCallLog calls = log;
    if (calls != null && !closed) {
      calls.read();
      calls.releaseAll();
    }
  }

  private synchronized boolean hasUnconfirmedCalls() {
    return check.unconfirmed() > 0;
  }

  private synchronized Optional<Wait> currentWait() {
    return check
        .mostOverdue()
        .map(call -> new Wait(call, true))
        .or(
            () ->
                Optional.ofNullable(log)
                    .flatMap(GpuCallLog::blockedLaunch)
                    .map(call -> new Wait(call, false)));
  }

  private void watch() {
    Waiter deadline = new Waiter(health, timeout);
    try {
      for (Optional<Wait> before = Optional.empty(); !closed; ) {
        LockSupport.parkNanos(POLL_NANOS);
        advance();
        Optional<Wait> wait = currentWait();
        if (!wait.equals(before)) {
          deadline.reset();
        }
        if (wait.isPresent()) {
          deadline.checkDeadline(subject);
        }
        before = wait;
      }
    } catch (RuntimeException | Error e) {
      // Once this rank has returned, a peer that closes its link may have finished.
      if (!closed && !returned) {
        health.fail(subject.operation(), e);
      }
    }
  }
}
