package io.gradring.transport.shm;

import io.gradring.bridge.MemoryFile;
import io.gradring.failure.RankFailure;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A JVM's one view of the {@link SharedArena} of a rank in another JVM. A tensor is mapped when a
 * call first names it.
 */
final class PeerArena implements ArenaView {
  private final MemoryFile file;
  private final Map<Long, Slab> fixed = new HashMap<>();
  private final @Nullable Slab[] tensors = new Slab[SharedArena.MAX_TENSORS];
  private final SharedRingBuffer ringBuffer;

  PeerArena(MemoryFile file, long offset) throws IOException {
    this.file = file;
    this.ringBuffer = new SharedRingBuffer(fixed(offset, SharedRingBuffer.END));
  }

  @Override
  public SharedRingBuffer ringBuffer() {
    return ringBuffer;
  }

  @Override
  public synchronized long fixed(long offset, long bytes) throws IOException {
    Slab slab = fixed.get(offset);
    if (slab == null) {
      slab = Slab.map(file, offset, bytes, Slab.FIXED);
      fixed.put(offset, slab);
    }
    return slab.address();
  }

  @Override
  public long tensor(int index, long offset, long bytes) {
    Slab known = tensors[index];
    return known != null && known.offset() == offset
        ? known.address()
        : remap(index, offset, bytes);
  }

  @Override
  public synchronized void release() {
    fixed.values().forEach(Slab::unmap);
    Arrays.stream(tensors).filter(Objects::nonNull).forEach(Slab::unmap);
  }

  /** An owner names a new slab only once every rank is done with the last one of that index. */
  private synchronized long remap(int index, long offset, long bytes) {
    Slab known = tensors[index];
    if (known != null && known.offset() == offset) {
      return known.address();
    }
    try {
      Slab mapped = Slab.map(file, offset, bytes, index);
      tensors[index] = mapped;
      if (known != null) {
        known.unmap();
      }
      return mapped.address();
    } catch (IOException e) {
      throw RankFailure.primary(
          "cannot map "
              + bytes
              + " bytes of a peer's shared memory ("
              + e.getMessage()
              + "). Lower spark.gradring.host.sharedMemory");
    }
  }
}
