package io.gradring.transport.collective;

import io.gradring.bridge.RawMemory;
import io.gradring.codec.ObjectCodec;
import io.gradring.failure.RankFailure;
import java.util.Arrays;

/** The length that goes ahead of an object's bytes. */
final class ObjectLength {
  static final int BYTES = Integer.BYTES;

  private ObjectLength() {}

  static void write(long address, int length) {
    RawMemory.putInt(null, address, length);
  }

  /** Fails on a length that no object has. */
  static int read(long address) {
    int length = RawMemory.getInt(null, address);
    if (length < 0 || length > ObjectCodec.MAX_BYTES) {
      throw RankFailure.primary(
          "a peer sent a damaged length, " + length + ". Check the network and the hosts' memory");
    }
    return length;
  }

  /**
   * Makes room for {@code received} bytes. The heap is asked only for bytes that have really come.
   */
  static byte[] grow(byte[] bytes, int received, int length) {
    return received <= bytes.length
        ? bytes
        : Arrays.copyOf(bytes, Math.min(length, Math.max(received, 2 * bytes.length)));
  }
}
