package io.gradring.core;

import io.gradring.DataType;
import io.gradring.Tensor;

/** A kernel's words, in the order that its source declares them. */
final class Launch {
  private static final int MAX_WORDS = 16;

  private final Kernel kernel;
  private final DataType type;
  private final Device device;
  private final Operands operands;
  private final long[] words = new long[MAX_WORDS];
  private int length;

  /** {@code typical} is an operand of the type that the kernel is to run over. */
  Launch(Tensors tensors, Kernel kernel, Tensor typical) {
    this.kernel = kernel;
    this.device = tensors.device();
    this.operands = new Operands(kernel, tensors);
    this.type = kernel.takes(typical.type()) ? typical.type() : operands.realType(typical);
  }

  Launch word(long value) {
    words[length++] = value;
    return this;
  }

  Launch real(double value) {
    return word(Double.doubleToRawLongBits(value));
  }

  Launch tensor(Tensor tensor, long count) {
    return tensor(tensor, type, count);
  }

  Launch tensor(Tensor tensor, DataType expected, long count) {
    return word(operands.add(tensor, expected, count));
  }

  void run() {
    operands.during(() -> device.launch(kernel, type, words));
  }
}
