package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.Elements;

/**
 * Single elements of tensors in host memory, for {@link Kernel#runInJava}. Nothing checks bounds.
 */
public final class HostElements {
  private HostElements() {}

  public static double get(Tensor tensor, long index) {
    return Elements.get(null, address(tensor, index), tensor.type());
  }

  /** Rounds the value to the tensor's type. */
  public static void set(Tensor tensor, long index, double value) {
    Elements.put(null, address(tensor, index), tensor.type(), value);
  }

  public static void add(Tensor tensor, long index, double value) {
    set(tensor, index, get(tensor, index) + value);
  }

  public static long getInteger(Tensor tensor, long index) {
    return getInteger(tensor, index, tensor.type());
  }

  /** Reads the tensor's bytes as integers of another type, for one that holds a struct. */
  public static long getInteger(Tensor tensor, long index, DataType as) {
    return Elements.getInteger(null, tensor.address() + index * as.bytes(), as);
  }

  public static void setInteger(Tensor tensor, long index, DataType as, long value) {
    Elements.putInteger(null, tensor.address() + index * as.bytes(), as, value);
  }

  private static long address(Tensor tensor, long index) {
    return tensor.address() + index * tensor.type().bytes();
  }
}
