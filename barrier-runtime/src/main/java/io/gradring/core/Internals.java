package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.bridge.RawMemory;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.function.Consumer;

/** What Gradring's own upper layers need from behind the public interfaces. */
public final class Internals {
  private static final int MOST_WINDOW_BYTES = 1 << 30;

  private Internals() {}

  public static Supervisor supervisor(Communicator communicator) {
    return tensors(communicator).health().supervisor();
  }

  /** Fills {@code bytes} with the tensor's own, from byte {@code offset} on. */
  public static void readBytes(Tensor tensor, long offset, byte[] bytes) {
    inBounds(tensor, offset, bytes).readBytes(offset, bytes);
  }

  public static void writeBytes(Tensor tensor, long offset, byte[] bytes) {
    inBounds(tensor, offset, bytes).writeBytes(offset, bytes);
  }

  /** As {@link Tensor#copyFrom}, but only later work on the stream is sure to see the values. */
  public static void queueCopy(double[] values, Tensor to) {
    ((TensorView) to).queueWrite(values, DataType.FLOAT64);
  }

  public static void queueCopy(int[] values, Tensor to) {
    ((TensorView) to).queueWrite(values, DataType.INT32);
  }

  /** See {@link Device#streamIn}. The reader must fill each buffer that it is given. */
  public static void streamIn(Consumer<ByteBuffer> reader, Tensor to) {
    ByteBuffer window = RawMemory.newWindow();
    ((TensorView) to)
        .streamIn(
            (address, bytes) -> {
              for (long done = 0; done < bytes; done += MOST_WINDOW_BYTES) {
                RawMemory.aim(window, address + done);
                reader.accept(
                    window.clear().limit((int) Math.min(MOST_WINDOW_BYTES, bytes - done)));
              }
            });
  }

  /** Refuses a tensor that is not this rank's own. */
  public static Tensor own(Communicator communicator, Tensor tensor) {
    return tensors(communicator).own(tensor);
  }

  /** Zeroed bytes that take no part in collectives, and so use up no shared memory. */
  public static Tensor privateBytes(Communicator communicator, long count) {
    return tensors(communicator).allocatePrivate(DataType.UINT8, count);
  }

  /** Views the start of some bytes, which must be aligned, as elements of a type. */
  public static Tensor view(Tensor bytes, DataType type, long count) {
    return ((TensorView) bytes).as(type, count);
  }

  /** See {@link Device#room}. */
  public static long room(Communicator communicator) {
    return tensors(communicator).device().room(communicator.localSize());
  }

  /** See {@link Device#batchBytes}. */
  public static long batchBytes(Communicator communicator) {
    return tensors(communicator).device().batchBytes();
  }

  /** See {@link Device#residentBatchBytes}. */
  public static long residentBatchBytes(Communicator communicator) {
    return tensors(communicator).device().residentBatchBytes();
  }

  /** This rank's share of the most that the JVM's heap may grow to. */
  public static long heapShare(Communicator communicator) {
    return Runtime.getRuntime().maxMemory() / tensors(communicator).device().ranksInProcess();
  }

  static Tensors tensors(Communicator communicator) {
    return ((CheckedCommunicator) communicator).tensors();
  }

  private static TensorView inBounds(Tensor tensor, long offset, byte[] bytes) {
    TensorView view = (TensorView) tensor;
    Objects.checkFromIndexSize(offset, bytes.length, view.bytes());
    return view;
  }
}
