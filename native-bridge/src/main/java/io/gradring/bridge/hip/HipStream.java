package io.gradring.bridge.hip;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.KernelModule;
import java.util.function.Supplier;

/** A HIP stream that does not synchronize with the default stream. */
final class HipStream implements GpuStream {
  private final Hip hip;
  private final Supplier<NativeBuffer> kernels;
  private final long handle;

  HipStream(Hip hip, Supplier<NativeBuffer> kernels) {
    this.hip = hip;
    this.kernels = kernels;
    handle = hip.result(HipCall.STREAM_CREATE, Hip.STREAM_NON_BLOCKING, 0);
  }

  @Override
  public long address() {
    return handle;
  }

  @Override
  public boolean isIdle() {
    return hip.isFinished(HipCall.STREAM_QUERY, handle);
  }

  @Override
  public void zero(long to, long bytes) {
    hip.call(HipCall.MEMSET, to, 0, bytes, handle);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    hip.call(HipCall.COPY, to, from, bytes, handle);
  }

  @Override
  public void upload(long pinned, long to, long bytes) {
    hip.call(HipCall.UPLOAD, to, pinned, bytes, handle);
  }

  @Override
  public void download(long from, long pinned, long bytes) {
    hip.call(HipCall.DOWNLOAD, pinned, from, bytes, handle);
  }

  @Override
  public KernelModule loadKernels() {
    return new HipModule(hip, kernels.get(), handle);
  }

  @Override
  public void close() {
    hip.call(HipCall.STREAM_DESTROY, handle);
  }
}
