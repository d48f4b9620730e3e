package io.gradring.transport.tcp;

import static io.gradring.transport.tcp.RecordCipher.SALT_BYTES;
import static io.gradring.transport.tcp.RecordCipher.TAG_BYTES;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import javax.crypto.Cipher;
import org.jspecify.annotations.Nullable;

/**
 * Encrypts and authenticates another pipe.
 *
 * <pre>
 *   stream   salt (16 bytes) | record | record ...
 *   record   length (4) | so many encrypted bytes | tag (16)
 * </pre>
 */
final class EncryptedPipe implements Pipe {
  private static final int HEADER_BYTES = Integer.BYTES;

  /**
   * Records are as short as TLS's, since the JIT compiler speeds the cipher up only after many
   * calls.
   */
  private static final int MAX_PLAIN_BYTES = 16 << 10;

  private static final int MAX_RECORD_BYTES = HEADER_BYTES + MAX_PLAIN_BYTES + TAG_BYTES;

  /** What one system call moves. */
  private static final int BUFFER_BYTES = SALT_BYTES + 8 * MAX_RECORD_BYTES;

  private static final long ARRAY = RawMemory.firstElement(new byte[0]);

  /** The cipher is quick only on arrays, which a thread's links can share. */
  private static final ThreadLocal<byte[][]> ARRAYS =
      ThreadLocal.withInitial(() -> new byte[2][MAX_RECORD_BYTES]);

  private final Pipe inner;
  private final Secret secret;
  private final Greeting outward;
  private final NativeBuffer buffers = new NativeBuffer(2L * BUFFER_BYTES + MAX_PLAIN_BYTES);
  private final long outbound = buffers.address();
  private final long inbound = outbound + BUFFER_BYTES;
  private final long decrypted = inbound + BUFFER_BYTES;
  private @Nullable RecordCipher encryption;
  private @Nullable RecordCipher decryption;
  private int unsentFrom;
  private int unsentTo;

  /**
   * The caller's next bytes that are encrypted already. They count as written only once their
   * records have left whole, so the caller keeps offering them, and nothing waits here unseen.
   */
  private long unreported;

  private int unreadFrom;
  private int unreadTo;
  private int plainFrom;
  private int plainTo;
  private volatile boolean closed;

  /** Takes over {@code inner}. */
  EncryptedPipe(Pipe inner, Secret secret, Greeting outward) {
    this.inner = inner;
    this.secret = secret;
    this.outward = outward;
  }

  Pipe inner() {
    return inner;
  }

  @Override
  public long write(long address, long bytes) throws IOException {
    return write(address, 0, address, bytes);
  }

  @Override
  public long write(long first, long firstBytes, long second, long secondBytes) throws IOException {
    requireOpen();
    if (unreported == 0) {
      encrypt(first, firstBytes, second, secondBytes);
    }
    if (unsentFrom < unsentTo) {
      unsentFrom += (int) inner.write(outbound + unsentFrom, unsentTo - unsentFrom);
    }
    long written = unsentFrom < unsentTo ? 0 : Math.min(unreported, firstBytes + secondBytes);
    unreported -= written;
    return written;
  }

  @Override
  public long read(long address, long bytes) throws IOException {
    requireOpen();
    long done = 0;
    while (done < bytes && (plainFrom < plainTo || decryptNext(done == 0))) {
      int piece = (int) Math.min(bytes - done, plainTo - plainFrom);
      RawMemory.copy(decrypted + plainFrom, address + done, piece);
      plainFrom += piece;
      done += piece;
    }
    return done;
  }

  @Override
  public boolean isConnected() {
    return inner.isConnected();
  }

  @Override
  public void prepareSleep() throws IOException {
    inner.prepareSleep();
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      inner.close();
      buffers.close();
    }
  }

  private void requireOpen() throws IOException {
    if (closed) {
      throw new IOException("its link was closed");
    }
  }

  /** Fills the outbound buffer with records of the two ranges. */
  private void encrypt(long first, long firstBytes, long second, long secondBytes)
      throws IOException {
    if (firstBytes + secondBytes == 0) {
      return;
    }
    unsentFrom = 0;
    unsentTo = 0;
    if (encryption == null) {
      byte[] salt = Secret.randomBytes(SALT_BYTES);
      encryption = new RecordCipher(Cipher.ENCRYPT_MODE, secret, outward, salt);
      RawMemory.copy(salt, ARRAY, null, outbound, SALT_BYTES);
      unsentTo = SALT_BYTES;
    }
    byte[][] arrays = ARRAYS.get();
    while (unreported < firstBytes + secondBytes && unsentTo + MAX_RECORD_BYTES <= BUFFER_BYTES) {
      int length = (int) Math.min(MAX_PLAIN_BYTES, firstBytes + secondBytes - unreported);
      long ofFirst = Math.max(0, Math.min(length, firstBytes - unreported));
      long inSecond = Math.max(0, unreported - firstBytes);
      RawMemory.copy(null, first + unreported, arrays[0], ARRAY, ofFirst);
      RawMemory.copy(null, second + inSecond, arrays[0], ARRAY + ofFirst, length - ofFirst);
      int sealed = encryption.apply(arrays[0], length, arrays[1]);
      RawMemory.putInt(null, outbound + unsentTo, length);
      RawMemory.copy(arrays[1], ARRAY, null, outbound + unsentTo + HEADER_BYTES, sealed);
      unsentTo += HEADER_BYTES + sealed;
      unreported += length;
    }
  }

  /** Returns whether a whole record has come, which is then in {@code decrypted}. */
  private boolean decryptNext(boolean mayRead) throws IOException {
    if (decryption == null) {
      if (!hasBuffered(SALT_BYTES, mayRead)) {
        return false;
      }
      byte[] salt = new byte[SALT_BYTES];
      RawMemory.copy(null, inbound + unreadFrom, salt, ARRAY, SALT_BYTES);
      unreadFrom += SALT_BYTES;
      decryption = new RecordCipher(Cipher.DECRYPT_MODE, secret, outward.answer(), salt);
    }
    if (!hasBuffered(HEADER_BYTES, mayRead)) {
      return false;
    }
    int length = RawMemory.getInt(null, inbound + unreadFrom);
    if (length < 1 || length > MAX_PLAIN_BYTES) {
      throw RecordCipher.changed();
    }
    int sealed = length + TAG_BYTES;
    if (!hasBuffered(HEADER_BYTES + sealed, mayRead)) {
      return false;
    }
    byte[][] arrays = ARRAYS.get();
    RawMemory.copy(null, inbound + unreadFrom + HEADER_BYTES, arrays[0], ARRAY, sealed);
    plainTo = decryption.apply(arrays[0], sealed, arrays[1]);
    plainFrom = 0;
    unreadFrom += HEADER_BYTES + sealed;
    RawMemory.copy(arrays[1], ARRAY, null, decrypted, plainTo);
    return true;
  }

  /** A call that has bytes to give reads no more: the end of the stream would lose them. */
  private boolean hasBuffered(int bytes, boolean mayRead) throws IOException {
    while (unreadTo - unreadFrom < bytes) {
      if (!mayRead) {
        return false;
      }
      unreadTo -= unreadFrom;
      RawMemory.copy(inbound + unreadFrom, inbound, unreadTo);
      unreadFrom = 0;
      long came = inner.read(inbound + unreadTo, BUFFER_BYTES - unreadTo);
      if (came == 0) {
        return false;
      }
      unreadTo += (int) came;
    }
    return true;
  }
}
