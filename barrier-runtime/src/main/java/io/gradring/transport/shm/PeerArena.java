package io.gradring.transport.shm;

import io.gradring.bridge.MemoryFile;
import io.gradring.failure.RankFailure;
import io.gradring.transport.shm.SharedArena.Slab;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * This rank's view of a peer's {@link SharedArena}. A tensor is mapped when a call first names it.
 */
final class PeerArena implements AutoCloseable {
  private final MemoryFile file;
  private final List<Slab> fixed = new ArrayList<>();
  private final @Nullable Slab[] tensors = new Slab[SharedArena.MAX_TENSORS];
  private final SharedRingBuffer ringBuffer;

  /** Fails where the peer is in another container, or belongs to another user. */
  PeerArena(long process, int descriptor, long token) throws IOException {
    file = MemoryFile.open(process, descriptor);
    try {
      if (file.readFirstWord() != token) {
        throw new IOException("process " + process + " is not the peer");
      }
      ringBuffer = new SharedRingBuffer(mapFixed(0, SharedRingBuffer.END));
    } catch (IOException e) {
      file.close();
      throw e;
    }
  }

  SharedRingBuffer ringBuffer() {
    return ringBuffer;
  }

  /** Maps a range until this is closed. */
  long mapFixed(long offset, long bytes) throws IOException {
    fixed.add(new Slab(offset, bytes, file.map(offset, bytes), -1));
    return fixed.get(fixed.size() - 1).address();
  }

  /** Returns where the peer's slab is in this process. */
  long tensor(int index, long offset, long bytes) {
    Slab known = tensors[index];
    if (known != null && known.offset() == offset) {
      return known.address();
    }
    unmap(known);
    tensors[index] = null;
    try {
      Slab mapped = new Slab(offset, bytes, file.map(offset, bytes), index);
      tensors[index] = mapped;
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

  @Override
  public void close() {
    fixed.forEach(PeerArena::unmap);
    for (Slab slab : tensors) {
      unmap(slab);
    }
    file.close();
  }

  private static void unmap(@Nullable Slab slab) {
    if (slab != null) {
      MemoryFile.unmap(slab.address(), slab.bytes());
    }
  }
}
