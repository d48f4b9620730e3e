package io.gradring.core;

import io.gradring.Communicator;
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

  static Tensors tensors(Communicator communicator) {
    return ((CheckedCommunicator) communicator).tensors();
  }

  private static TensorView inBounds(Tensor tensor, long offset, byte[] bytes) {
    TensorView view = (TensorView) tensor;
    Objects.checkFromIndexSize(offset, bytes.length, view.bytes());
    return view;
  }
}
