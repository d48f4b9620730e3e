package io.gradring.transport.mesh;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.failure.Waiter;
import io.gradring.transport.link.Link;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.io.IOUtils;

/**
 * Carries messages between the processes beside two ranks, whatever calls those ranks are in. It
 * has links of its own, and a thread for each direction.
 *
 * <p>A message is two longs in the host's byte order, the peer and a length, and then that many
 * bytes. Two peers are special, and have no bytes: -1 starts the delivery of incoming messages, and
 * -2 ends the relay.
 */
public final class MessageRelay implements Closeable {
  private static final long START = -1;
  private static final long END = -2;
  private static final int ENVELOPE_BYTES = 2 * Long.BYTES;
  private static final int PIECE_BYTES = 256 << 10;
  private static final long YIELD_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
  private static final long LONGEST_PARK_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
  private static final long JOIN_MILLIS = 10_000;

  private interface Loop {
    void run(Direction direction) throws IOException;
  }

  /** What one of the two threads works with. A link is locked, since both use it. */
  private final class Direction implements AutoCloseable {
    final NativeBuffer buffer = new NativeBuffer(PIECE_BYTES);
    final long address = buffer.address();
    final ByteBuffer window = RawMemory.newWindow();
    final Waiter waiter = new Waiter(health, timeout);

    void read(int bytes) throws IOException {
      for (ByteBuffer piece = piece(bytes); piece.hasRemaining(); ) {
        if (outgoing.read(piece) < 0) {
          throw new EOFException();
        }
      }
    }

    void write(int bytes) throws IOException {
      for (ByteBuffer piece = piece(bytes); piece.hasRemaining(); ) {
        incoming.write(piece);
      }
    }

    void send(Link link, int bytes) {
      for (long done = 0; done < bytes; ) {
        long moved;
        synchronized (link) {
          moved = link.send(address + done, bytes - done);
        }
        done += pace(moved, link);
      }
    }

    /** Fills the buffer from {@code from} up to {@code bytes}. */
    void receive(Link link, long from, int bytes) {
      for (long done = from; done < bytes; ) {
        done += pace(poll(link, done, bytes), link);
      }
    }

    long poll(Link link, long from, int bytes) {
      synchronized (link) {
        return link.receive(address + from, bytes - from);
      }
    }

    private long pace(long moved, Link link) {
      if (moved > 0) {
        waiter.reset();
      } else {
        waiter.pause(Waiter.subject("A message", mesh.name(link.peer())));
      }
      return moved;
    }

    private ByteBuffer piece(int bytes) {
      RawMemory.aim(window, address);
      return window.clear().limit(bytes);
    }

    @Override
    public void close() {
      buffer.close();
    }
  }

  private final Mesh mesh;
  private final RankHealth health;
  private final Timeout timeout;
  private final ReadableByteChannel outgoing;
  private final WritableByteChannel incoming;
  private final Thread sender;
  private final Thread receiver;
  private volatile boolean ended;

  /** When a message last came or went. An answer is likely soon after. */
  private volatile long lastMessage = System.nanoTime();

  /** Takes over the channels. */
  MessageRelay(
      Mesh mesh,
      RankHealth health,
      Timeout timeout,
      ReadableByteChannel outgoing,
      WritableByteChannel incoming) {
    this.mesh = mesh;
    this.health = health;
    this.timeout = timeout;
    this.outgoing = outgoing;
    this.incoming = incoming;
    this.sender = thread("send", this::sendAll);
    this.receiver = thread("receive", this::receiveAll);
  }

  /** Must come before the rank finishes, since the peers then close their links. */
  @Override
  public void close() {
    end();
    try {
      for (Thread thread : new Thread[] {sender, receiver}) {
        thread.interrupt();
        thread.join(JOIN_MILLIS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  void start() {
    sender.start();
  }

  private Thread thread(String name, Loop loop) {
    Thread thread = new Thread(() -> run(loop), "gradring-" + name + "-" + mesh.rank());
    thread.setDaemon(true);
    return thread;
  }

  private void run(Loop loop) {
    try (Direction direction = new Direction()) {
      loop.run(direction);
    } catch (IOException gone) {
      // The process has ended, and its owner knows why.
    } catch (RuntimeException e) {
      if (!ended) {
        health.fail("A message", e);
      }
    } finally {
      end();
    }
  }

  private void end() {
    ended = true;
    IOUtils.closeQuietly(outgoing, incoming);
  }

  private void sendAll(Direction out) throws IOException {
    while (true) {
      out.read(ENVELOPE_BYTES);
      long peer = RawMemory.getLong(out.address);
      if (peer == END) {
        return;
      } else if (peer == START) {
        receiver.start();
      } else {
        forward(out, mesh.messageLink((int) peer));
      }
      lastMessage = System.nanoTime();
      LockSupport.unpark(receiver);
    }
  }

  private static void forward(Direction out, Link link) throws IOException {
    long left = RawMemory.getLong(out.address + Long.BYTES);
    out.send(link, ENVELOPE_BYTES);
    for (; left > 0; left -= PIECE_BYTES) {
      int bytes = (int) Math.min(left, PIECE_BYTES);
      out.read(bytes);
      out.send(link, bytes);
    }
  }

  @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on the yield.
  private void receiveAll(Direction in) throws IOException {
    while (!ended) {
      for (Link link : mesh.messageLinks()) {
        long begun = in.poll(link, 0, ENVELOPE_BYTES);
        if (begun > 0) {
          deliver(in, link, begun);
          lastMessage = System.nanoTime();
        }
      }
      long idle = System.nanoTime() - lastMessage;
      if (idle < YIELD_NANOS) {
        Thread.yield();
      } else {
        LockSupport.parkNanos(Math.min(idle / 16, LONGEST_PARK_NANOS));
      }
    }
  }

  private static void deliver(Direction in, Link link, long begun) throws IOException {
    in.receive(link, begun, ENVELOPE_BYTES);
    long left = RawMemory.getLong(in.address + Long.BYTES);
    RawMemory.putLong(in.address, link.peer());
    in.write(ENVELOPE_BYTES);
    for (; left > 0; left -= PIECE_BYTES) {
      int bytes = (int) Math.min(left, PIECE_BYTES);
      in.receive(link, 0, bytes);
      in.write(bytes);
    }
  }
}
