package io.gradring.backend.host.loops;

import io.gradring.bridge.NativeBuffer;

/** A buffer that grows to the largest size asked of it. Growing loses its contents. */
public final class ScratchBuffer implements AutoCloseable {
  private NativeBuffer buffer = new NativeBuffer(0);
  private long capacity;

  public long atLeast(long bytes) {
    if (bytes > capacity) {
      NativeBuffer larger = new NativeBuffer(bytes);
      buffer.close();
      buffer = larger;
      capacity = bytes;
    }
    return buffer.address();
  }

  @Override
  public void close() {
    buffer.close();
  }
}
