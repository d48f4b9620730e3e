package io.gradring.bridge.gpu;

/** Gradring's kernels, loaded for one stream. One thread uses it at a time. */
public interface KernelModule extends AutoCloseable {
  /** Must equal the constant in dialect.h. */
  int BLOCK_THREADS = 256;

  /** Queues a kernel on as many blocks as it can use, up to a limit; it strides over the rest. */
  void launch(String symbol, long usefulBlocks, long[] arguments);

  @Override
  void close();
}
