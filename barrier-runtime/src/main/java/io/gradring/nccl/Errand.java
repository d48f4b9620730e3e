package io.gradring.nccl;

import io.gradring.bridge.Gpu;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;

/** Native work that may never return, on a thread of its own that can be left behind. */
final class Errand {
  private Errand() {}

  static CompletableFuture<Integer> start(String name, Gpu gpu, IntSupplier work) {
    return CompletableFuture.supplyAsync(
        () -> {
          gpu.makeCurrent();
          return work.getAsInt();
        },
        task -> {
          Thread thread = new Thread(task, "gradring-" + name);
          thread.setDaemon(true);
          thread.start();
        });
  }
}
