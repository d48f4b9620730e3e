package io.gradring.failure;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * The pause in every polling loop. It spins, then yields, then sleeps, and throws at the deadline,
 * on the rank's failure and on a task kill. One thread uses it at a time.
 */
public final class Waiter {
  /** What is being waited for. Only a slow wait asks. */
  public interface Subject {
    String operation();

    String waitingFor();

    /** Whether the wait is for a rank to arrive, rather than for data or for work under way. */
    default boolean isForLatecomer() {
      return true;
    }

    /** Looks for a reason why the wait cannot end, and throws it. */
    default void inspect() {}

    /** Sleeps for about so long, or until there may be news. */
    default void sleep(long nanos) {
      LockSupport.parkNanos(nanos);
    }
  }

  private record FixedSubject(String operation, String waitingFor) implements Subject {
    @Override
    public boolean isForLatecomer() {
      return false;
    }
  }

  private static final int SPINS = 200;
  private static final long CROWDED_YIELD_NANOS = 3_000;
  private static final long YIELD_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
  private static final long LONGEST_PARK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
  private static final long INSPECTION_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long REPORT_NANOS = TimeUnit.SECONDS.toNanos(1);

  private static final int CORES = Runtime.getRuntime().availableProcessors();
  private static final int MAX_CROWDING = 100;

  /** How many of this JVM's threads sleep in a wait. */
  private static final AtomicInteger SLEEPERS = new AtomicInteger();

  private final RankHealth health;
  private final Timeout limit;
  private final long limitNanos;
  private int spins;
  private boolean crowded;
  private boolean timing;
  private long since;
  private long meteredUntil;
  private long nextInspection;
  private long nextReport;

  public Waiter(RankHealth health, Timeout limit) {
    this.health = health;
    this.limit = limit;
    this.limitNanos = TimeUnit.NANOSECONDS.convert(limit.duration());
  }

  public static Subject subject(String operation, String waitingFor) {
    return new FixedSubject(operation, waitingFor);
  }

  /** Starts a new wait. Call it after any progress. */
  public void reset() {
    spins = 0;
    timing = false;
  }

  public void until(BooleanSupplier condition, Subject subject) {
    reset();
    while (!condition.getAsBoolean()) {
      pause(subject);
    }
  }

  public void pause(Subject subject) {
    if (spins < SPINS && !crowded) {
      spins++;
      Thread.onSpinWait();
    } else {
      giveWay(subject);
    }
  }

  /** As {@link #pause}, for a thread that sleeps between its polls by itself. */
  public void checkDeadline(Subject subject) {
    watch(subject, elapsed(System.nanoTime()));
  }

  private long elapsed(long now) {
    if (!timing) {
      timing = true;
      since = now;
      meteredUntil = now;
      nextInspection = INSPECTION_NANOS;
      nextReport = Math.min(REPORT_NANOS, limitNanos / 4);
    }
    return now - since;
  }

  @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on the yield.
  private void giveWay(Subject subject) {
    long now = System.nanoTime();
    long waited = elapsed(now);
    if (waited < YIELD_NANOS) {
      Thread.yield();
    } else {
      watch(subject, waited);
      sleep(subject, waited);
    }
    long after = System.nanoTime();
    if (waited < YIELD_NANOS) {
      // A slow yield means that another thread wanted this core: spinning would only delay it.
      crowded = after - now > CROWDED_YIELD_NANOS;
    }
    if (subject.isForLatecomer()) {
      health.meter().waited(after - meteredUntil);
    }
    meteredUntil = after;
  }

  /** Where sleepers outnumber the cores they sleep longer, or waking would be all that is done. */
  private static void sleep(Subject subject, long waited) {
    int crowding = Math.max(1, Math.min(SLEEPERS.incrementAndGet() / CORES, MAX_CROWDING));
    try {
      subject.sleep(Math.min(crowding * Math.min(waited / 32, LONGEST_PARK_NANOS), waited / 2));
    } finally {
      SLEEPERS.decrementAndGet();
    }
  }

  private void watch(Subject subject, long waited) {
    health.check();
    if (Thread.currentThread().isInterrupted()) {
      throw RankFailure.primary("the thread was interrupted");
    }
    if (waited >= nextInspection) {
      nextInspection = waited + INSPECTION_NANOS;
      subject.inspect();
    }
    if (waited >= nextReport) {
      nextReport = waited + Math.min(REPORT_NANOS, limitNanos / 4);
      health.supervisor().stalled(subject.operation(), waited);
    }
    if (waited > limitNanos) {
      throw new RankFailure(RankFailure.Kind.TIMEOUT, limit.expired(subject.waitingFor()), null);
    }
  }
}
