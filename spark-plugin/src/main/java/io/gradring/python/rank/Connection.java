package io.gradring.python.rank;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/** A Unix socket to a Python process. Its calls block, and end when either side closes it. */
final class Connection implements Closeable {

  private final SocketChannel socket;
  private volatile @Nullable Selector selector;
  private long silenceMillis;

  Connection(SocketChannel socket) {
    this.socket = socket;
  }

  static ByteBuffer newBuffer(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Has reads throw {@link SocketTimeoutException} after so long without a byte. */
  synchronized void limitSilence(Duration limit) throws IOException {
    silenceMillis = limit.toMillis();
    if (selector == null) {
      socket.configureBlocking(false);
      selector = Selector.open();
      socket.register(selector, SelectionKey.OP_READ);
    }
  }

  /** Fills the buffer from its start. It throws {@link EOFException} if Python has gone. */
  void read(ByteBuffer buffer) throws IOException {
    fill(buffer.clear());
  }

  byte[] read(int length) throws IOException {
    byte[] bytes = new byte[length];
    // The JDK copies through a native buffer of the size that it is asked for.
    for (int done = 0, part; done < length; done += part) {
      part = Math.min(length - done, 1 << 20);
      fill(ByteBuffer.wrap(bytes, done, part));
    }
    return bytes;
  }

  void write(ByteBuffer buffer) throws IOException {
    while (buffer.hasRemaining()) {
      socket.write(buffer);
    }
  }

  @Override
  public synchronized void close() throws IOException {
    IOUtils.close(socket, selector);
  }

  private void fill(ByteBuffer buffer) throws IOException {
    boolean expired = false;
    while (buffer.hasRemaining()) {
      int came = socket.read(buffer);
      if (came < 0) {
        throw new EOFException();
      } else if (came == 0 && expired) {
        throw new SocketTimeoutException();
      }
      Selector waiting = selector;
      expired = came == 0 && waiting != null && waiting.select(ready -> {}, silenceMillis) == 0;
    }
  }
}
