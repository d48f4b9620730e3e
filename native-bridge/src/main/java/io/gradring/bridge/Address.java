package io.gradring.bridge;

import jcuda.driver.CUdeviceptr;

/** Converts between JCuda's pointers, which hide their value, and plain addresses. */
final class Address extends CUdeviceptr {
  private static final CUdeviceptr ZERO = new CUdeviceptr();

  static CUdeviceptr of(long address) {
    return ZERO.withByteOffset(address);
  }

  long value() {
    return getNativePointer();
  }
}
