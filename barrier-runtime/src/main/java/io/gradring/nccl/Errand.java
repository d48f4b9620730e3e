package io.gradring.nccl;

import io.gradring.bridge.Gpu;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Native work that may never return, on a thread of its own that can be left behind. */
final class Errand {
  private Errand() {}

  static CompletableFuture<Void> run(String name, Gpu gpu, Runnable work) {
    return start(
        name,
        gpu,
        () -> {
          work.run();
          return null;
        });
  }

  static <R extends @Nullable Object> CompletableFuture<R> start(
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
