package io.gradring.bridge.gpu;

/** A queue of work on the current GPU. No method waits for that work, but for a load. */
public interface GpuStream extends AutoCloseable {
  /** The handle that native libraries take. */
  long address();

  /** Throws if work on the GPU has failed. */
  boolean isIdle();

  void zero(long to, long bytes);

  void copy(long from, long to, long bytes);

  void upload(long pinned, long to, long bytes);

  void download(long from, long pinned, long bytes);

  /** Loads all kernels at once, since a load can wait for all of the GPU's work. */
  KernelModule loadKernels();

  @Override
  void close();
}
