package io.gradring.comm;

import io.gradring.timing.RankMeter;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rank's calls one at a time, in the order they were made. Each call has a deadline, so the
 * wait for one's turn has one too.
 */
final class CallOrder {
  private final ReentrantLock turn = new ReentrantLock();
  private final String threadName;
  private final RankMeter meter;
  private @Nullable ExecutorService background;
  private volatile @Nullable Thread backgroundThread;
  private @Nullable CompletableFuture<Void> lastDeferred;

  /** Set while a deferred call runs. Every later call waits for it, so it needs no turn. */
  private volatile @Nullable Thread deferredThread;

  CallOrder(int rank, RankMeter meter) {
    this.meter = meter;
    threadName = "gradring-async-rank-" + rank;
  }

  /** Takes the turn to queue a call. {@link #leave} must follow. */
  void enterQueue() {
    if (Thread.currentThread() == backgroundThread) {
      throw new IllegalStateException(
          "Cannot call a communicator from a future's callback: ranks would not agree on the"
              + " order");
    }
    turn.lock();
  }

  /** Takes the turn to run a call on this thread. {@link #leave} must follow. */
  void enter() {
    if (Thread.currentThread() == deferredThread) {
      return;
    }
    enterQueue();
    if (lastDeferred != null) {
      long began = System.nanoTime();
      lastDeferred.join();
      meter.blocked(System.nanoTime() - began);
      lastDeferred = null;
    }
  }

  void leave() {
    if (Thread.currentThread() != deferredThread) {
      turn.unlock();
    }
  }

  /** Whether this thread is inside a call already. */
  boolean isInCall() {
    return Thread.currentThread() == deferredThread || turn.isHeldByCurrentThread();
  }

  /** Queues a call. The caller holds the turn. */
  CompletableFuture<Void> defer(Runnable call) {
    if (background == null) {
      background = Executors.newSingleThreadExecutor(this::newThread);
    }
    // The user may cancel or complete their future, so the order hangs on one of our own.
    CompletableFuture<Void> ended = new CompletableFuture<>();
    CompletableFuture<Void> result = new CompletableFuture<>();
    lastDeferred = ended;
    background.execute(
        () -> {
          try {
            runDeferred(call);
            result.complete(null);
          } catch (RuntimeException | Error e) {
            result.completeExceptionally(e);
          } finally {
            ended.complete(null);
          }
        });
    return result;
  }

  /** Waits for the calls that were made, which end at once when the rank has failed. */
  void close() {
    enter();
    try {
      if (background != null) {
        background.shutdown();
      }
    } finally {
      leave();
    }
  }

  private void runDeferred(Runnable call) {
    deferredThread = Thread.currentThread();
    try {
      call.run();
    } finally {
      deferredThread = null;
    }
  }

  private Thread newThread(Runnable work) {
    Thread thread = new Thread(work, threadName);
    thread.setDaemon(true);
    backgroundThread = thread;
    return thread;
  }
}
