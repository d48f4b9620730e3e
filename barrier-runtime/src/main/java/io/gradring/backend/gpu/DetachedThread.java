package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Gpu;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A thread for native calls that may never return, which can be left behind. It starts with its
 * first call, runs the calls in order with the GPU current, and lives until the last one has ended.
 */
public final class DetachedThread {
  private final Gpu gpu;
  private final ExecutorService executor;

  public DetachedThread(String name, Gpu gpu) {
    this.gpu = gpu;
    this.executor =
        Executors.newSingleThreadExecutor(
            calls -> {
              Thread thread = new Thread(calls, "gradring-" + name);
              thread.setDaemon(true);
              return thread;
            });
  }

  /** Must not follow {@link #finishWith}. */
  public <R extends @Nullable Object> CompletableFuture<R> submit(Supplier<R> call) {
    return CompletableFuture.supplyAsync(
        () -> {
          gpu.makeCurrent();
          return call.get();
        },
        executor);
  }

  /** Submits the last call. */
  public CompletableFuture<Void> finishWith(Runnable call) {
    CompletableFuture<Void> ended =
        submit(
            () -> {
              call.run();
              return null;
            });
    executor.shutdown();
    return ended;
  }
}
