package io.gradring.transport.tcp;

import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.Posix;
import io.gradring.bridge.RawMemory;
import io.gradring.failure.RankFailure;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.link.Poller;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * A pipe over a socket that the JVM's {@link Connector} opens, and that moves nothing until then.
 *
 * <p>Of two ranks the higher one dials, so that they never make two sockets. The lower one, if it
 * comes first and has to wait, asks to be dialled.
 */
public final class SocketPipe implements Pipe {
  private static final int MAX_TRANSFER = 1 << 30;

  /** Two ranks mostly need a link at the same time, and then there is nothing to ask. */
  private static final long FIRST_REQUEST_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

  /** Asking again finds a peer that has gone since. */
  private static final long NEXT_REQUEST_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  final Greeting greeting;
  final PeerAddress target;

  private final Connector connector;
  private final Poller poller;
  private final ByteBuffer[] windows = {RawMemory.newWindow(), RawMemory.newWindow()};
  private volatile @Nullable SocketChannel channel;
  private volatile @Nullable RankFailure failure;
  private volatile boolean dialling;
  private volatile long nextRequest = System.nanoTime() + FIRST_REQUEST_NANOS;
  private volatile boolean closed;

  /** The operations that moved too little since the last sleep. */
  private int blocked;

  SocketPipe(Connector connector, Greeting greeting, PeerAddress target, Poller poller) {
    this.connector = connector;
    this.greeting = greeting;
    this.target = target;
    this.poller = poller;
  }

  @Override
  public long write(long address, long bytes) throws IOException {
    SocketChannel socket = socket();
    return socket == null ? 0 : wrote(socket.write(window(0, address, bytes)), bytes);
  }

  @Override
  public long write(long first, long firstBytes, long second, long secondBytes) throws IOException {
    SocketChannel socket = socket();
    window(0, first, firstBytes);
    window(1, second, secondBytes);
    return socket == null ? 0 : wrote(socket.write(windows), firstBytes + secondBytes);
  }

  @Override
  public long read(long address, long bytes) throws IOException {
    SocketChannel socket = socket();
    if (socket == null || bytes == 0) {
      return 0;
    }
    int read = socket.read(window(0, address, bytes));
    if (read < 0) {
      throw new IOException("it closed the connection");
    }
    blocked = read == 0 ? blocked | SelectionKey.OP_READ : blocked & ~SelectionKey.OP_READ;
    return read;
  }

  @Override
  public boolean isConnected() {
    return socket() != null;
  }

  @Override
  public void prepareSleep() throws IOException {
    SocketChannel socket = channel;
    if (socket != null) {
      poller.watch(socket, blocked);
      blocked = 0;
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    IOUtils.closeQuietly(channel);
  }

  boolean isDialler() {
    return greeting.from() > greeting.to();
  }

  /** Whether it is open, and has neither a socket nor a reason to have none. */
  boolean needsSocket() {
    return channel == null && failure == null && !closed;
  }

  void dial() {
    dialling = true;
    connector.dial(this);
  }

  /** Takes over a socket whose other end has proved itself. */
  synchronized void attach(SocketChannel proven) {
    stopPacingWithinHost(proven);
    channel = proven;
    if (closed) {
      close();
    }
    poller.wake();
  }

  void requestWasHeard() {
    nextRequest = System.nanoTime() + NEXT_REQUEST_NANOS;
    dialling = false;
  }

  /** Has no effect on a pipe that has its socket. */
  void fail(RankFailure why) {
    failure = why;
    poller.wake();
  }

  private @Nullable SocketChannel socket() {
    SocketChannel socket = channel;
    if (socket != null) {
      return socket;
    }
    connector.check();
    RankFailure why = closed ? RankFailure.secondary("its link was closed", null) : failure;
    if (why != null && channel == null) {
      throw why;
    }
    if (!dialling && System.nanoTime() - nextRequest > 0) {
      dial();
    }
    return channel;
  }

  /** BBR paces its packets, which only slows them where there is no network. Reno does not. */
  private static void stopPacingWithinHost(SocketChannel socket) {
    if (NativeLibrary.isLoaded()
        && socket.socket().getLocalAddress().equals(socket.socket().getInetAddress())) {
      try {
        Posix.setCongestionControl(socket, "reno");
      } catch (IOException refused) {
        // Only speed depends on it.
      }
    }
  }

  private long wrote(long written, long offered) {
    blocked =
        written < offered ? blocked | SelectionKey.OP_WRITE : blocked & ~SelectionKey.OP_WRITE;
    return written;
  }

  private ByteBuffer window(int which, long address, long bytes) {
    RawMemory.aim(windows[which], address);
    return windows[which].clear().limit((int) Math.min(bytes, MAX_TRANSFER));
  }
}
