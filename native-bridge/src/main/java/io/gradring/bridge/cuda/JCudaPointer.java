package io.gradring.bridge.cuda;

import jcuda.NativePointerObject;
import jcuda.driver.CUdeviceptr;

/** Converts between JCuda's pointers, which hide their value, and plain addresses. */
final class JCudaPointer extends CUdeviceptr {
  private static final CUdeviceptr ZERO = new CUdeviceptr();

  private static final class Handle extends NativePointerObject {
    Handle(NativePointerObject hidden) {
      super(hidden);
    }

    long value() {
      return getNativePointer();
    }
  }

  static long ofHandle(NativePointerObject handle) {
    return new Handle(handle).value();
  }

  static CUdeviceptr of(long address) {
    return ZERO.withByteOffset(address);
  }

  long value() {
    return getNativePointer();
  }
}
