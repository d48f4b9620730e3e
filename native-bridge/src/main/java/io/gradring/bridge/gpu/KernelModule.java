package io.gradring.bridge.gpu;

/** Gradring's kernels, loaded for one stream. One thread uses it at a time. */
public interface KernelModule extends AutoCloseable {
  // These three must equal the constants in dialect.h.
  int BLOCK_THREADS = 256;
  int MAX_BLOCKS = 1024;
  int MAX_ARGUMENT_WORDS = 24;

  static int blocksFor(long usefulBlocks) {
    return (int) Math.max(1, Math.min(usefulBlocks, MAX_BLOCKS));
  }

  /** Queues a kernel on as many blocks as it can use, up to a limit; it strides over the rest. */
  void launch(String symbol, long usefulBlocks, long[] arguments);

  @Override
  void close();
}
