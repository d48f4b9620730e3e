package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Gpu;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Native work that may never return, on a thread of its own that can be left behind. */
public final class DetachedNativeCall {
  private DetachedNativeCall() {}

  public static CompletableFuture<Void> run(String name, Gpu gpu, Runnable work) {
    return start(
        name,
        gpu,
        () -> {
          work.run();
          return null;
        });
  }

  public static <R extends @Nullable Object> CompletableFuture<R> start(
      String name, Gpu gpu, Supplier<R> work) {
    return CompletableFuture.supplyAsync(
        () -> {
          gpu.makeCurrent();
          return work.get();
        },
        task -> {
          Thread thread = new Thread(task, "gradring-" + name);
          thread.setDaemon(true);
          thread.start();
        });
  }
}
