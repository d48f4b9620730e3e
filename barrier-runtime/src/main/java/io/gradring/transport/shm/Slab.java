package io.gradring.transport.shm;

import io.gradring.bridge.MemoryFile;
import java.io.IOException;

/** A mapped range of a JVM's shared memory. */
record Slab(long offset, long bytes, long address, int index) {
  /** The index of a slab that is no tensor. A rank's open tensors have different indexes. */
  static final int FIXED = -1;

  static Slab map(MemoryFile file, long offset, long bytes, int index) throws IOException {
    return new Slab(offset, bytes, file.map(offset, bytes), index);
  }

  void unmap() {
    MemoryFile.unmap(address, bytes);
  }
}
