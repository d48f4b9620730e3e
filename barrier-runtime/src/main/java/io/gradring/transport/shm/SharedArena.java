package io.gradring.transport.shm;

import io.gradring.bridge.MemoryFile;
import io.gradring.bridge.RawMemory;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The memory that a rank shares with its host's other ranks: one file, cut into slabs that are
 * mapped one by one. An offset is never used twice, so a peer's stale mapping cannot reach a newer
 * slab.
 *
 * <p>The file begins with the token, and then the rank's {@link SharedRingBuffer}.
 */
public final class SharedArena implements AutoCloseable {
  /** Each is a mapping in every peer, and a process has only so many. */
  static final int MAX_TENSORS = 1024;

  /** The largest page size of Linux on x86-64 and aarch64. */
  private static final long SLAB_ALIGNMENT = 64 << 10;

  private static final long PAGE_BYTES = 4 << 10;

  /** A mapped range of the file. Tensors that are open at one time have different indexes. */
  record Slab(long offset, long bytes, long address, int index) {}

  private final MemoryFile file;
  private final long token = ThreadLocalRandom.current().nextLong();
  private final Slab head;
  private final SharedRingBuffer ringBuffer;
  private final BitSet usedIndexes = new BitSet();
  private long end;

  /** By address, and replaced whole, so that collectives search it without a lock. */
  private volatile Slab[] tensors = {};

  SharedArena() throws IOException {
    file = MemoryFile.create();
    try {
      head = carve(SharedRingBuffer.END, -1);
    } catch (IOException e) {
      file.close();
      throw e;
    }
    RawMemory.putLong(head.address(), token);
    ringBuffer = new SharedRingBuffer(head.address());
  }

  /** Returns the address of zeroed memory, or 0 if no more can be shared. */
  public synchronized long allocate(long bytes) {
    int index = usedIndexes.nextClearBit(0);
    if (index == MAX_TENSORS) {
      return 0;
    }
    try {
      Slab slab = carve(bytes, index);
      usedIndexes.set(index);
      tensors =
          Stream.concat(Arrays.stream(tensors), Stream.of(slab))
              .sorted(Comparator.comparingLong(Slab::address))
              .toArray(Slab[]::new);
      return slab.address();
    } catch (IOException full) {
      return 0;
    }
  }

  public synchronized void free(long address) {
    Slab slab = Objects.requireNonNull(find(address, 0));
    tensors = Arrays.stream(tensors).filter(other -> !other.equals(slab)).toArray(Slab[]::new);
    usedIndexes.clear(slab.index());
    MemoryFile.unmap(slab.address(), slab.bytes());
    file.discard(slab.offset(), slab.bytes());
  }

  /** Returns the tensor's slab that holds the whole range, if one does. */
  @Nullable Slab find(long address, long bytes) {
    Slab[] slabs = tensors;
    int low = 0;
    int high = slabs.length - 1;
    while (low <= high) {
      int middle = (low + high) >>> 1;
      Slab slab = slabs[middle];
      if (address < slab.address()) {
        high = middle - 1;
      } else if (address >= slab.address() + slab.bytes()) {
        low = middle + 1;
      } else {
        return address + bytes <= slab.address() + slab.bytes() ? slab : null;
      }
    }
    return null;
  }

  /** Reserves and maps a slab, which the caller must unmap. */
  synchronized Slab carve(long bytes, int index) throws IOException {
    long offset = end;
    long rounded = (bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    end += (rounded + SLAB_ALIGNMENT - 1) & -SLAB_ALIGNMENT;
    try {
      file.reserve(offset, rounded);
      return new Slab(offset, rounded, file.map(offset, rounded), index);
    } catch (IOException e) {
      file.discard(offset, rounded);
      throw e;
    }
  }

  public int descriptor() {
    return file.descriptor();
  }

  public long token() {
    return token;
  }

  SharedRingBuffer ringBuffer() {
    return ringBuffer;
  }

  @Override
  public void close() {
    Arrays.stream(tensors).forEach(slab -> free(slab.address()));
    MemoryFile.unmap(head.address(), head.bytes());
    file.close();
  }
}
