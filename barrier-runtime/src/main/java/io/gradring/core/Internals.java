package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import java.util.Objects;

/** What Gradring's own upper layers need from behind the public interfaces. */
public final class Internals {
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

  static Tensors tensors(Communicator communicator) {
    return ((CheckedCommunicator) communicator).tensors();
  }

  private static TensorView inBounds(Tensor tensor, long offset, byte[] bytes) {
    TensorView view = (TensorView) tensor;
    Objects.checkFromIndexSize(offset, bytes.length, view.bytes());
    return view;
  }
}
