package io.gradring.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.LongConsumer;

/** Zeroed private memory outside the heap, on a cache line's edge. */
public final class NativeBuffer implements AutoCloseable {
  private static final long ALIGNMENT = 64;

  private long allocation;

  public NativeBuffer(long bytes) {
    try {
      allocation = RawMemory.allocateZeroed(bytes + ALIGNMENT);
    } catch (OutOfMemoryError e) {
      throw new BridgeException(
          "out of direct memory for " + bytes + " bytes; raise spark.executor.memoryOverhead", e);
    }
  }

  /** A copy that ends in a zero byte, as a C string does. */
  public static NativeBuffer of(byte[] bytes) {
    NativeBuffer buffer = new NativeBuffer(bytes.length + 1L);
    RawMemory.copy(bytes, RawMemory.firstElement(bytes), null, buffer.address(), bytes.length);
    return buffer;
  }

  /** Returns what {@code writer} leaves in so many bytes, at the address that it is given. */
  public static byte[] bytesFrom(int count, LongConsumer writer) {
    try (NativeBuffer buffer = new NativeBuffer(count)) {
      writer.accept(buffer.address());
      byte[] bytes = new byte[count];
      RawMemory.copy(null, buffer.address(), bytes, RawMemory.firstElement(bytes), count);
      return bytes;
    }
  }

  /** Like {@link #bytesFrom}, for a C string of at most so many bytes. */
  public static String textFrom(int count, LongConsumer writer) {
    return new String(bytesFrom(count, writer), UTF_8).split("\0", 2)[0];
  }

  /** Like {@link #bytesFrom}, for a pointer, a size or an int that is not negative. */
  public static long wordFrom(LongConsumer writer) {
    return ByteBuffer.wrap(bytesFrom(Long.BYTES, writer)).order(ByteOrder.nativeOrder()).getLong();
  }

  public long address() {
    return (allocation + ALIGNMENT - 1) & -ALIGNMENT;
  }

  @Override
  public void close() {
    RawMemory.free(allocation);
    allocation = 0;
  }
}
