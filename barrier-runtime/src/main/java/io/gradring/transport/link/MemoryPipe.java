package io.gradring.transport.link;

import io.gradring.bridge.RawMemory;
import java.io.IOException;

/** One end of a pipe between two ranks of one JVM: a ring on the heap for each direction. */
public final class MemoryPipe implements Pipe {
  /** One thread writes it and one reads it. */
  private static final class Ring {
    final byte[] data;
    volatile long written;
    volatile long read;
    volatile boolean writerClosed;

    Ring(int capacity) {
      data = new byte[capacity];
    }

    long offset(long position) {
      return RawMemory.firstElement(data) + position % data.length;
    }

    long contiguous(long position, long available) {
      return Math.min(available, data.length - position % data.length);
    }
  }

  private final Ring outbound;
  private final Ring inbound;
  private final Poller own;
  private final Poller peer;

  /** Makes the end of the rank that sleeps in {@code own}. */
  public MemoryPipe(int capacity, Poller own, Poller peer) {
    this.outbound = new Ring(capacity);
    this.inbound = new Ring(capacity);
    this.own = own;
    this.peer = peer;
  }

  private MemoryPipe(MemoryPipe other) {
    this.outbound = other.inbound;
    this.inbound = other.outbound;
    this.own = other.peer;
    this.peer = other.own;
  }

  public MemoryPipe otherEnd() {
    return new MemoryPipe(this);
  }

  @Override
  public long write(long address, long bytes) throws IOException {
    if (inbound.writerClosed || outbound.writerClosed) {
      throw closed();
    }
    long position = outbound.written;
    long room = outbound.data.length - (position - outbound.read);
    long moved = outbound.contiguous(position, Math.min(bytes, room));
    if (moved > 0) {
      RawMemory.copy(null, address, outbound.data, outbound.offset(position), moved);
      outbound.written = position + moved;
      peer.wake();
    }
    return moved;
  }

  @Override
  public long write(long first, long firstBytes, long second, long secondBytes) throws IOException {
    long moved = write(first, firstBytes);
    return moved < firstBytes ? moved : moved + write(second, secondBytes);
  }

  @Override
  public long read(long address, long bytes) throws IOException {
    // Read first, so that what was written before the close is still delivered.
    boolean ended = inbound.writerClosed || outbound.writerClosed;
    long position = inbound.read;
    long available = inbound.written - position;
    if (available == 0 && ended) {
      throw closed();
    }
    long moved = inbound.contiguous(position, Math.min(bytes, available));
    if (moved > 0) {
      RawMemory.copy(inbound.data, inbound.offset(position), null, address, moved);
      inbound.read = position + moved;
      // Only a full ring holds the writer up.
      if (inbound.written - position >= inbound.data.length) {
        peer.wake();
      }
    }
    return moved;
  }

  @Override
  public boolean isConnected() {
    return true;
  }

  /** The peer wakes the rank by itself. */
  @Override
  public void prepareSleep() {}

  @Override
  public void close() {
    outbound.writerClosed = true;
    peer.wake();
  }

  private static IOException closed() {
    return new IOException("it closed the connection");
  }
}
