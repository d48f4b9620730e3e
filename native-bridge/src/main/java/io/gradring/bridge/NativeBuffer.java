package io.gradring.bridge;

/** Zeroed private memory outside the heap, on a cache line's edge. */
public final class NativeBuffer implements AutoCloseable {
  private static final long ALIGNMENT = 64;

  private long allocation;

  public NativeBuffer(long bytes) {
    try {
      allocation = RawMemory.allocateZeroed(bytes + ALIGNMENT);
    } catch (OutOfMemoryError e) {
      throw new BridgeException(
          "out of direct memory for " + bytes + " bytes; raise spark.executor.memoryOverhead", e);
    }
  }

  public long address() {
    return (allocation + ALIGNMENT - 1) & -ALIGNMENT;
  }

  @Override
  public void close() {
    RawMemory.free(allocation);
    allocation = 0;
  }
}
