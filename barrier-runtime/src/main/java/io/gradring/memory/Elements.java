package io.gradring.memory;

import io.gradring.DataType;
import io.gradring.bridge.RawMemory;
import org.jspecify.annotations.Nullable;

/** Reads, writes and converts elements of any type in host memory, one at a time. */
public final class Elements {
  private Elements() {}

  public static boolean isInteger(DataType type) {
    return switch (type) {
      case INT8, UINT8, INT32, INT64 -> true;
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT64 -> false;
    };
  }

  public static boolean isHalf(DataType type) {
    return type == DataType.FLOAT16 || type == DataType.BFLOAT16;
  }

  /** What the native loops call a type. */
  public static String suffix(DataType type) {
    return switch (type) {
      case INT8 -> "i8";
      case UINT8 -> "u8";
      case INT32 -> "i32";
      case INT64 -> "i64";
      case FLOAT16 -> "f16";
      case BFLOAT16 -> "bf16";
      case FLOAT32 -> "f32";
      case FLOAT64 -> "f64";
    };
  }

  public static void convert(
      @Nullable Object fromArray,
      long from,
      DataType fromType,
      @Nullable Object toArray,
      long to,
      DataType toType,
      long count) {
    if (fromType == toType) {
      RawMemory.copy(fromArray, from, toArray, to, count * toType.bytes());
      return;
    }
    boolean integers = isInteger(fromType) && isInteger(toType);
    for (long i = 0; i < count; i++) {
      long source = from + i * fromType.bytes();
      long target = to + i * toType.bytes();
      if (integers) {
        putInteger(toArray, target, toType, clamp(getInteger(fromArray, source, fromType), toType));
      } else {
        put(toArray, target, toType, get(fromArray, source, fromType));
      }
    }
  }

  public static double get(@Nullable Object array, long address, DataType type) {
    return switch (type) {
      case INT8, UINT8, INT32, INT64 -> (double) getInteger(array, address, type);
      case FLOAT16 -> HalfFormat.FLOAT16.widen(RawMemory.getShort(array, address));
      case BFLOAT16 -> HalfFormat.BFLOAT16.widen(RawMemory.getShort(array, address));
      case FLOAT32 -> Float.intBitsToFloat(RawMemory.getInt(array, address));
      case FLOAT64 -> Double.longBitsToDouble(RawMemory.getLong(array, address));
    };
  }

  public static void put(@Nullable Object array, long address, DataType type, double value) {
    switch (type) {
      case INT8, UINT8, INT32, INT64 -> putInteger(array, address, type, clamp((long) value, type));
      case FLOAT16 -> RawMemory.putShort(array, address, HalfFormat.FLOAT16.narrow(value));
      case BFLOAT16 -> RawMemory.putShort(array, address, HalfFormat.BFLOAT16.narrow(value));
      case FLOAT32 -> RawMemory.putInt(array, address, Float.floatToRawIntBits((float) value));
      case FLOAT64 -> RawMemory.putLong(array, address, Double.doubleToRawLongBits(value));
    }
  }

  public static long getInteger(@Nullable Object array, long address, DataType type) {
    return switch (type) {
      case INT8 -> RawMemory.getByte(array, address);
      case UINT8 -> Byte.toUnsignedLong(RawMemory.getByte(array, address));
      case INT32 -> RawMemory.getInt(array, address);
      default -> RawMemory.getLong(array, address);
    };
  }

  /** Stores the low bits of {@code value}. */
  public static void putInteger(@Nullable Object array, long address, DataType type, long value) {
    switch (type) {
      case INT8, UINT8 -> RawMemory.putByte(array, address, (byte) value);
      case INT32 -> RawMemory.putInt(array, address, (int) value);
      default -> RawMemory.putLong(array, address, value);
    }
  }

  private static long clamp(long value, DataType type) {
    return switch (type) {
      case INT8 -> Math.max(Byte.MIN_VALUE, Math.min(value, Byte.MAX_VALUE));
      case UINT8 -> Math.max(0, Math.min(value, 255));
      case INT32 -> Math.max(Integer.MIN_VALUE, Math.min(value, Integer.MAX_VALUE));
      default -> value;
    };
  }
}
