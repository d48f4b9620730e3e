package io.gradring.transport.link;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.failure.RankFailure;
import io.gradring.signature.CallSignature;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * One stream to a peer. Nothing here waits: each method moves what it can and returns.
 *
 * <p>The stream is a call's signature, three little-endian words, and then whatever bytes that call
 * sends. Both ends know how many from the signature, so no length is ever taken from the peer.
 */
public final class Link implements AutoCloseable {
  private static final int SIGNATURE_BYTES = 3 * Long.BYTES;

  /** Up to this much travels in one system call with its signature. */
  private static final int BUFFER_BYTES = 8 << 10;

  private final Pipe pipe;
  private final int peer;
  private final CallSignature earlier = new CallSignature();
  private final String peerName;
  private final NativeBuffer buffers = new NativeBuffer(2L * BUFFER_BYTES);
  private final long outbound = buffers.address();
  private final long inbound = outbound + BUFFER_BYTES;

  /** The signatures that the peer has yet to show, of calls that have ended here. Oldest first. */
  private final Deque<CallSignature> expected = new ArrayDeque<>(0);

  private int unsentFrom;
  private int unsentTo;
  private int unreadFrom;
  private int unreadTo;

  /** Takes over {@code pipe}. */
  public Link(Pipe pipe, int peer, String peerName) {
    this.pipe = pipe;
    this.peer = peer;
    this.peerName = peerName;
  }

  /** The rank at the other end, in the whole run. */
  public int peer() {
    return peer;
  }

  public Pipe pipe() {
    return pipe;
  }

  /** Queues a signature, to leave with the next bytes or {@link #flush}. */
  public void announce(CallSignature call) {
    RawMemory.putLong(outbound + unsentTo, call.position());
    RawMemory.putLong(outbound + unsentTo + 8, call.shape());
    RawMemory.putLong(outbound + unsentTo + 16, call.count());
    unsentTo += SIGNATURE_BYTES;
  }

  public int unsentSignatures() {
    return (unsentTo - unsentFrom) / SIGNATURE_BYTES;
  }

  /** Returns whether every queued signature has left. */
  public boolean flush() {
    if (unsentTo > 0) {
      send(outbound, 0);
    }
    return unsentTo == 0;
  }

  /** Returns how many of the bytes the pipe took. */
  public long send(long address, long bytes) {
    int queued = unsentTo - unsentFrom;
    try {
      if (queued == 0) {
        return pipe.write(address, bytes);
      }
      long written;
      if (unsentTo + bytes <= BUFFER_BYTES) {
        RawMemory.copy(address, outbound + unsentTo, bytes);
        written = pipe.write(outbound + unsentFrom, queued + bytes);
      } else {
        written = pipe.write(outbound + unsentFrom, queued, address, bytes);
      }
      if (written < queued) {
        unsentFrom += (int) written;
        return 0;
      }
      unsentFrom = 0;
      unsentTo = 0;
      return written - queued;
    } catch (IOException e) {
      throw lost(e);
    }
  }

  /**
   * Reads the next signature into {@code call} and leaves it in place; false if it has not come.
   */
  public boolean peek(CallSignature call) {
    return checkExpected() == 0 && peekNext(call);
  }

  /** Leaves the check of the peer's signature for {@code call} to whatever reads the link next. */
  public void expect(CallSignature call) {
    CallSignature copy = new CallSignature();
    copy.decode(call.position(), call.shape(), call.count());
    expected.add(copy);
  }

  public int expectedSignatures() {
    return expected.size();
  }

  /** Returns how many expected signatures have yet to come. It fails if one is of another call. */
  public int checkExpected() {
    while (!expected.isEmpty() && peekNext(earlier)) {
      if (!expected.element().matches(earlier)) {
        throw expected.element().mismatch(peer, earlier);
      }
      expected.remove();
      skipSignature();
    }
    return expected.size();
  }

  private boolean peekNext(CallSignature call) {
    if (unreadTo - unreadFrom < SIGNATURE_BYTES) {
      readAhead();
      if (unreadTo - unreadFrom < SIGNATURE_BYTES) {
        return false;
      }
    }
    long at = inbound + unreadFrom;
    call.decode(RawMemory.getLong(at), RawMemory.getLong(at + 8), RawMemory.getLong(at + 16));
    return true;
  }

  public void skipSignature() {
    unreadFrom += SIGNATURE_BYTES;
  }

  /** Returns how many bytes came. */
  public long receive(long address, long bytes) {
    int buffered = (int) Math.min(bytes, unreadTo - unreadFrom);
    if (buffered == 0) {
      return read(address, bytes);
    }
    RawMemory.copy(inbound + unreadFrom, address, buffered);
    unreadFrom += buffered;
    return buffered;
  }

  /** Buffers what has come, and so notices a peer that has gone. */
  public void readAhead() {
    if (unreadFrom > 0) {
      unreadTo -= unreadFrom;
      RawMemory.copy(inbound + unreadFrom, inbound, unreadTo);
      unreadFrom = 0;
    }
    unreadTo += (int) read(inbound + unreadTo, BUFFER_BYTES - unreadTo);
  }

  @Override
  public void close() {
    pipe.close();
    buffers.close();
  }

  private long read(long address, long bytes) {
    try {
      return pipe.read(address, bytes);
    } catch (IOException e) {
      throw lost(e);
    }
  }

  private RankFailure lost(IOException cause) {
    return RankFailure.secondary("lost " + peerName + ": " + cause.getMessage(), cause);
  }
}
