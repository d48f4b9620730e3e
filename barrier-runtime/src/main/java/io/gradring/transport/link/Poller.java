package io.gradring.transport.link;

import java.io.IOException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Where a rank's blocking call sleeps until a socket is ready, another thread wakes it, or a time
 * has passed. One thread sleeps in it at a time, and it may wake early.
 */
public final class Poller implements AutoCloseable {
  /** What its selector holds, from the first sleep on a socket. */
  public static final int DESCRIPTORS = 2;

  private static final long NANOS_PER_MILLI = 1_000_000;

  private volatile @Nullable Selector selector;
  private volatile @Nullable Thread parked;
  private volatile boolean selecting;
  private volatile boolean woken;
  private boolean watching;

  /** Makes the next sleep end on these operations of the socket, which may be none. */
  public void watch(SocketChannel channel, int operations) throws IOException {
    Selector opened = selector;
    if (opened == null && operations != 0) {
      opened = Selector.open();
      selector = opened;
    }
    if (opened != null && channel.isOpen() && (operations != 0 || channel.isRegistered())) {
      channel.register(opened, operations);
      watching |= operations != 0;
    }
  }

  public void sleep(long nanos) throws IOException {
    Selector sockets = selector;
    if (!watching || sockets == null) {
      park(nanos);
      return;
    }
    watching = false;
    selecting = true;
    try {
      if (!woken) {
        sockets.select(ready -> {}, 1 + nanos / NANOS_PER_MILLI);
      }
    } finally {
      selecting = false;
      woken = false;
    }
  }

  /** As {@link #sleep}, but no socket ends it. */
  public void park(long nanos) {
    parked = Thread.currentThread();
    if (!woken) {
      LockSupport.parkNanos(this, nanos);
    }
    parked = null;
    woken = false;
  }

  /** Ends the current sleep, or else the next one. Any thread may call it. */
  public void wake() {
    if (woken) {
      return;
    }
    woken = true;

    Selector sockets = selector;
    if (selecting && sockets != null) {
      sockets.wakeup();
    } else {
      LockSupport.unpark(parked);
    }
  }

  @Override
  public void close() {
    IOUtils.closeQuietly(selector);
  }
}
