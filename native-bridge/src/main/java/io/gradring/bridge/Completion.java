package io.gradring.bridge;

import java.util.List;
import jcuda.NativePointerObject;
import jcuda.driver.CUresult;

/** Asks whether work on the GPU has finished. It needs a started driver. */
final class Completion {
  private static final SharedLibrary DRIVER =
      SharedLibrary.open("NVIDIA driver", List.of("libcuda.so.1"), "Install the driver");
  private static final long STREAM_QUERY = DRIVER.symbol("cuStreamQuery");
  private static final long EVENT_QUERY = DRIVER.symbol("cuEventQuery");

  private static final class Handle extends NativePointerObject {
    Handle(NativePointerObject hidden) {
      super(hidden);
    }

    long value() {
      return getNativePointer();
    }
  }

  private Completion() {}

  /** The value that JCuda hides. */
  static long addressOf(NativePointerObject handle) {
    return new Handle(handle).value();
  }

  static boolean ofStream(long stream) {
    return isSuccess(query(STREAM_QUERY, stream));
  }

  static boolean ofEvent(long event) {
    return isSuccess(query(EVENT_QUERY, event));
  }

  private static boolean isSuccess(int status) {
    if (status != CUresult.CUDA_SUCCESS && status != CUresult.CUDA_ERROR_NOT_READY) {
      throw new BridgeException("work on the GPU failed: " + CUresult.stringFor(status));
    }
    return status == CUresult.CUDA_SUCCESS;
  }

  private static native int query(long function, long handle);
}
