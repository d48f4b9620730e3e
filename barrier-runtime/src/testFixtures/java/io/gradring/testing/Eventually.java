package io.gradring.testing;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Waits for something that other threads or processes are about to do. */
public final class Eventually {
  private static final long LIMIT_NANOS = TimeUnit.SECONDS.toNanos(90);

  private Eventually() {}

  public static void holds(Runnable assertion) {
    for (long start = System.nanoTime(); ; LockSupport.parkNanos(2_000_000)) {
      try {
        assertion.run();
        return;
      } catch (AssertionError notYet) {
        if (System.nanoTime() - start > LIMIT_NANOS) {
          throw notYet;
        }
      }
    }
  }
}
