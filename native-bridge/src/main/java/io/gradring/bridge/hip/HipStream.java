package io.gradring.bridge.hip;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.KernelModule;
import java.util.function.Supplier;

/** A HIP stream that does not synchronize with the default stream. */
record HipStream(Hip hip, long address, Supplier<NativeBuffer> kernels) implements GpuStream {
  @Override
  public boolean isIdle() {
    return hip.isFinished(HipCall.STREAM_QUERY, address);
  }

  @Override
  public void zero(long to, long bytes) {
    hip.call(HipCall.MEMSET, to, 0, bytes, address);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    hip.call(HipCall.COPY, to, from, bytes, address);
  }

  @Override
  public void upload(long pinned, long to, long bytes) {
    hip.call(HipCall.UPLOAD, to, pinned, bytes, address);
  }

  @Override
  public void download(long from, long pinned, long bytes) {
    hip.call(HipCall.DOWNLOAD, pinned, from, bytes, address);
  }

  @Override
  public KernelModule loadKernels() {
    return new HipModule(hip, kernels.get(), address);
  }

  @Override
  public void close() {
    hip.call(HipCall.STREAM_DESTROY, address);
  }
}
