package io.gradring.bridge.gpu;

/** Host memory that a stream copies from and to without blocking the caller. */
public interface PinnedMemory extends AutoCloseable {
  long address();

  @Override
  void close();
}
