package io.gradring.bridge.gpu;

import io.gradring.bridge.BridgeException;

/**
 * One GPU of any vendor, in the context that the collective library, BLAS and the user's own code
 * share. A failed call throws a {@link BridgeException}.
 */
public interface Gpu extends AutoCloseable {
  /** Its number among the GPUs that this process sees. */
  int ordinal();

  String name();

  /** Such as "CUDA 13.0 driver". */
  String driver();

  /** Every thread must call this before it works on the GPU. */
  void makeCurrent();

  /**
   * Leaves the calling thread, which may go back to a pool, with no GPU, if the runtime has such a
   * state. It works after a close.
   */
  void clearCurrent();

  long freeBytes();

  long allocate(long bytes);

  /** Waits for all of the GPU's work, with no deadline. */
  void free(long address);

  /** Whether the range lies in device memory. */
  boolean holds(long address, long bytes);

  PinnedMemory allocatePinned(long bytes);

  GpuStream newStream();

  GpuEvent newEvent();

  @Override
  void close();
}
