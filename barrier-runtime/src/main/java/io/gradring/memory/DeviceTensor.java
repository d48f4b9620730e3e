package io.gradring.memory;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.RawMemory;
import io.gradring.failure.RankFailure;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link Tensor}: a range of an allocation. */
public final class DeviceTensor implements Tensor {
  private static final int MAX_WINDOW_BYTES = 1 << 30;

  private final TensorAllocator owner;
  private final Allocation allocation;
  private final @Nullable DeviceTensor parent;
  private final long address;
  private final DataType type;
  private final long count;
  private volatile boolean closed;

  DeviceTensor(
      TensorAllocator owner,
      Allocation allocation,
      @Nullable DeviceTensor parent,
      long address,
      DataType type,
      long count) {
    this.owner = owner;
    this.allocation = allocation;
    this.parent = parent;
    this.address = address;
    this.type = type;
    this.count = count;
  }

  @Override
  public DataType type() {
    return type;
  }

  @Override
  public long count() {
    return count;
  }

  @Override
  public long address() {
    if (isClosed()) {
      throw closedError();
    }
    return address;
  }

  @Override
  public DeviceTensor slice(long offset, long length) {
    if (offset < 0 || length < 0 || length > count - offset) {
      throw new IllegalArgumentException(
          "Cannot slice " + length + " elements at " + offset + " from " + this);
    }
    return new DeviceTensor(
        owner, allocation, this, address() + offset * type.bytes(), type, length);
  }

  @Override
  public void copyFrom(float[] values) {
    write(values, DataType.FLOAT32);
  }

  @Override
  public void copyFrom(double[] values) {
    write(values, DataType.FLOAT64);
  }

  @Override
  public void copyFrom(int[] values) {
    write(values, DataType.INT32);
  }

  @Override
  public void copyFrom(long[] values) {
    write(values, DataType.INT64);
  }

  @Override
  public void copyTo(float[] values) {
    read(values, DataType.FLOAT32);
  }

  @Override
  public void copyTo(double[] values) {
    read(values, DataType.FLOAT64);
  }

  @Override
  public void copyTo(int[] values) {
    read(values, DataType.INT32);
  }

  @Override
  public void copyTo(long[] values) {
    read(values, DataType.INT64);
  }

  @Override
  public void close() {
    closed = true;
    if (parent == null) {
      allocation.close();
    }
  }

  @Override
  public String toString() {
    return "a tensor of " + count + " x " + type;
  }

  /** The address, for a caller that has retained the memory and so need not care for a close. */
  public long start() {
    return address;
  }

  /** Where another process finds a tensor that is no slice, if it is in shared memory. */
  public Optional<FileOffset> locate() {
    return owner.device().locate(address());
  }

  public long bytes() {
    return count * type.bytes();
  }

  /** Copies the bytes from {@code offset} on, as they are stored. */
  public void readBytes(long offset, byte[] bytes) {
    Objects.checkFromIndexSize(offset, bytes.length, bytes());
    held(
        "copyTo",
        () ->
            owner
                .device()
                .read(address + offset, DataType.UINT8, bytes, DataType.UINT8, bytes.length));
  }

  public void writeBytes(long offset, byte[] bytes) {
    Objects.checkFromIndexSize(offset, bytes.length, bytes());
    held(
        "copyFrom",
        () ->
            owner
                .device()
                .write(bytes, DataType.UINT8, address + offset, DataType.UINT8, bytes.length));
  }

  /** Views the first of these bytes, which must be aligned, as elements of another type. */
  public DeviceTensor as(DataType other, long elements) {
    Objects.checkFromIndexSize(0, elements * other.bytes(), bytes());
    return new DeviceTensor(owner, allocation, this, address(), other, elements);
  }

  boolean belongsTo(TensorAllocator tensors) {
    return owner == tensors;
  }

  public boolean overlaps(DeviceTensor other) {
    return address < other.address + other.bytes() && other.address < address + bytes();
  }

  /** Keeps the memory until {@link #release}, and returns its address. */
  public long retain() {
    if (isClosed() || !allocation.retain()) {
      throw closedError();
    }
    return address;
  }

  public void release() {
    allocation.release();
  }

  boolean isClosed() {
    return closed || (parent == null ? allocation.isClosed() : parent.isClosed());
  }

  private IllegalStateException closedError() {
    return new IllegalStateException(
        "Cannot use "
            + this
            + " on rank "
            + owner.health().rank()
            + ": it was closed, or its worker has returned");
  }

  public void write(Object array, DataType arrayType) {
    copy("copyFrom", array, () -> owner.device().write(array, arrayType, address, type, count));
  }

  /**
   * As {@link #copyFrom(double[])}, but only later work on the stream is sure to see the values.
   */
  public void queueCopyFrom(double[] values) {
    queueWrite(values, DataType.FLOAT64);
  }

  public void queueCopyFrom(int[] values) {
    queueWrite(values, DataType.INT32);
  }

  public void queueCopyFrom(long[] values) {
    queueWrite(values, DataType.INT64);
  }

  /** Sets these int64 elements from the start of an array, which may be longer. */
  public void copyFromStartOf(long[] values) {
    Objects.checkFromIndexSize(0, count, values.length);
    held("copyFrom", () -> owner.device().write(values, DataType.INT64, address, type, count));
  }

  /** Copies these int64 elements to the start of an array, which may be longer. */
  public void copyToStartOf(long[] values) {
    Objects.checkFromIndexSize(0, count, values.length);
    held("copyTo", () -> owner.device().read(address, type, values, DataType.INT64, count));
  }

  private void queueWrite(Object array, DataType arrayType) {
    if (arrayType != type) {
      throw new IllegalArgumentException("Cannot queue a copy of " + arrayType + " to " + this);
    }
    copy("copyFrom", array, () -> owner.device().queueWrite(array, address, type, count));
  }

  /** See {@link DeviceMemory#streamIn}. The reader must fill each buffer that it is given. */
  public void streamIn(Consumer<ByteBuffer> reader) {
    ByteBuffer window = RawMemory.newWindow();
    DeviceMemory.Source source =
        (hostAddress, bytes) -> {
          for (long done = 0; done < bytes; done += MAX_WINDOW_BYTES) {
            RawMemory.aim(window, hostAddress + done);
            reader.accept(window.clear().limit((int) Math.min(MAX_WINDOW_BYTES, bytes - done)));
          }
        };
    held("copyFrom", () -> owner.device().streamIn(source, address, bytes()));
  }

  public void read(Object array, DataType arrayType) {
    copy("copyTo", array, () -> owner.device().read(address, type, array, arrayType, count));
  }

  private void copy(String operation, Object array, Runnable copy) {
    int length = Array.getLength(Objects.requireNonNull(array, "values"));
    if (length != count) {
      throw new IllegalArgumentException(
          "Cannot "
              + operation
              + " an array of "
              + length
              + " with "
              + this
              + "; slice the tensor to the array's length");
    }
    held(operation, copy);
  }

  private void held(String operation, Runnable copy) {
    retain();
    try {
      copy.run();
    } catch (BridgeException | RankFailure e) {
      throw owner.health().fail(operation, e);
    } finally {
      release();
    }
  }
}
