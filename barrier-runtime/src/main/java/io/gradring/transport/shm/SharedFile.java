package io.gradring.transport.shm;

import io.gradring.bridge.MemoryFile;
import io.gradring.bridge.RawMemory;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The one file that holds the shared memory of a JVM's ranks. It begins with a token, and is cut
 * into slabs that are mapped one by one. An offset is never used twice, so a peer's stale mapping
 * cannot reach a newer slab.
 */
final class SharedFile implements AutoCloseable {
  /** The largest page size of Linux on x86-64 and aarch64. */
  private static final long SLAB_ALIGNMENT = 64 << 10;

  private static final long PAGE_BYTES = 4 << 10;

  private final MemoryFile file;
  private final AtomicLong end = new AtomicLong();

  SharedFile(long token) throws IOException {
    file = MemoryFile.create();
    try {
      Slab head = carve(Long.BYTES, Slab.FIXED);
      RawMemory.putLong(head.address(), token);
      head.unmap();
    } catch (IOException e) {
      file.close();
      throw e;
    }
  }

  int descriptor() {
    return file.descriptor();
  }

  /** Reserves and maps a slab, which the caller must unmap. */
  Slab carve(long bytes, int index) throws IOException {
    long rounded = (bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    long offset = end.getAndAdd((rounded + SLAB_ALIGNMENT - 1) & -SLAB_ALIGNMENT);
    try {
      file.reserve(offset, rounded);
      return Slab.map(file, offset, rounded, index);
    } catch (IOException e) {
      file.discard(offset, rounded);
      throw e;
    }
  }

  /** Frees the slab's pages. Whoever still maps it reads zeros. */
  void discard(Slab slab) {
    file.discard(slab.offset(), slab.bytes());
  }

  @Override
  public void close() {
    file.close();
  }
}
