package io.gradring.transport.shm;

import io.gradring.bridge.RawMemory;

/**
 * The ring through which a rank sends to one peer on its host at a time. A send ends only when the
 * ring is empty, so one ring serves all peers.
 *
 * <pre>
 *   0     bytes ever written; the sender publishes it after the data
 *   128   bytes ever read; the receiver publishes it after its copy
 *   256   data
 * </pre>
 */
public record SharedRingBuffer(long base) {
  private static final int WRITTEN = 0;
  private static final int READ = WRITTEN + 128;
  private static final int DATA = READ + 128;
  private static final int CAPACITY = 256 << 10;
  static final int END = DATA + CAPACITY;

  /** Small enough that both ends copy at once. */
  private static final int PIECE = CAPACITY / 8;

  public long write(long from, long bytes) {
    long written = RawMemory.acquire(base + WRITTEN);
    long moved =
        piece(written, Math.min(bytes, CAPACITY - (written - RawMemory.acquire(base + READ))));
    if (moved > 0) {
      RawMemory.copy(from, base + DATA + written % CAPACITY, moved);
      RawMemory.release(base + WRITTEN, written + moved);
    }
    return moved;
  }

  public long read(long to, long bytes) {
    long read = RawMemory.acquire(base + READ);
    long moved = piece(read, Math.min(bytes, RawMemory.acquire(base + WRITTEN) - read));
    if (moved > 0) {
      RawMemory.copy(base + DATA + read % CAPACITY, to, moved);
      RawMemory.release(base + READ, read + moved);
    }
    return moved;
  }

  public boolean isEmpty() {
    return RawMemory.acquire(base + READ) == RawMemory.acquire(base + WRITTEN);
  }

  private static long piece(long position, long available) {
    return Math.min(Math.min(available, PIECE), CAPACITY - position % CAPACITY);
  }
}
