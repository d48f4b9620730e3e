package io.gradring.bridge;

import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import sun.misc.Unsafe;

/**
 * Unchecked access to memory. With an array, an address is an offset from the array's object, as
 * {@link #firstElement} is; with null it is absolute.
 */
public final class RawMemory {
  /** Twice a usual huge page, so that one lies wholly inside. */
  private static final long HUGE_PAGES_FROM = 4 << 20;

  private static final Unsafe UNSAFE = unsafe();
  private static final long BUFFER_ADDRESS = bufferField("address");

  private RawMemory() {}

  /** With compact object headers, arrays of 8-byte elements begin later than the rest. */
  public static long firstElement(Object array) {
    return array instanceof long[] || array instanceof double[]
        ? Unsafe.ARRAY_LONG_BASE_OFFSET
        : Unsafe.ARRAY_INT_BASE_OFFSET;
  }

  public static byte getByte(@Nullable Object array, long address) {
    return UNSAFE.getByte(array, address);
  }

  public static short getShort(@Nullable Object array, long address) {
    return UNSAFE.getShort(array, address);
  }

  public static int getInt(@Nullable Object array, long address) {
    return UNSAFE.getInt(array, address);
  }

  public static long getLong(@Nullable Object array, long address) {
    return UNSAFE.getLong(array, address);
  }

  public static long getLong(long address) {
    return UNSAFE.getLong(address);
  }

  public static void putByte(@Nullable Object array, long address, byte value) {
    UNSAFE.putByte(array, address, value);
  }

  public static void putShort(@Nullable Object array, long address, short value) {
    UNSAFE.putShort(array, address, value);
  }

  public static void putInt(@Nullable Object array, long address, int value) {
    UNSAFE.putInt(array, address, value);
  }

  public static void putLong(@Nullable Object array, long address, long value) {
    UNSAFE.putLong(array, address, value);
  }

  public static void putLong(long address, long value) {
    UNSAFE.putLong(address, value);
  }

  /** Reads a word that another rank publishes, and then sees all that it wrote before. */
  public static long acquire(long address) {
    return UNSAFE.getLongVolatile(null, address);
  }

  /** Publishes a word after everything that this thread wrote before. */
  public static void release(long address, long value) {
    UNSAFE.putOrderedLong(null, address, value);
  }

  public static void copy(long from, long to, long bytes) {
    copy(null, from, null, to, bytes);
  }

  public static void copy(
      @Nullable Object fromArray, long from, @Nullable Object toArray, long to, long bytes) {
    UNSAFE.copyMemory(fromArray, from, toArray, to, bytes);
  }

  /** Aims an existing direct buffer elsewhere, so that socket calls need no new buffer. */
  public static void aim(ByteBuffer direct, long address) {
    UNSAFE.putLong(direct, BUFFER_ADDRESS, address);
  }

  /** A direct buffer of the largest capacity and no memory of its own, for {@link #aim}. */
  public static ByteBuffer newWindow() {
    ByteBuffer window = ByteBuffer.allocateDirect(1).slice();
    UNSAFE.putInt(window, bufferField("capacity"), Integer.MAX_VALUE);
    return window;
  }

  static long allocateZeroed(long bytes) {
    long address = UNSAFE.allocateMemory(bytes);
    if (bytes >= HUGE_PAGES_FROM && NativeLibrary.isLoaded()) {
      Posix.adviseHugePages(address, bytes);
    }
    UNSAFE.setMemory(address, bytes, (byte) 0);
    return address;
  }

  static void free(long address) {
    UNSAFE.freeMemory(address);
  }

  private static long bufferField(String name) {
    try {
      return UNSAFE.objectFieldOffset(Buffer.class.getDeclaredField(name));
    } catch (NoSuchFieldException e) {
      throw new LinkageError("This JVM's buffers have no field " + name, e);
    }
  }

  private static Unsafe unsafe() {
    try {
      Field field = Unsafe.class.getDeclaredField("theUnsafe");
      field.setAccessible(true);
      return (Unsafe) field.get(null);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("This JVM has no sun.misc.Unsafe", e);
    }
  }
}
