package io.gradring.transport.shm;

import java.io.IOException;

/** Finds a rank's shared memory in this JVM, for any of the JVM's ranks. */
interface ArenaView {
  SharedRingBuffer ringBuffer();

  /** Returns the address of a slab that lasts as long as the run. */
  long fixed(long offset, long bytes) throws IOException;

  /** Returns the address of a tensor's slab, which its owner has named in the current call. */
  long tensor(int index, long offset, long bytes);

  void release();
}
