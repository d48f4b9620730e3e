package io.gradring.bridge.cuda;

import static io.gradring.bridge.cuda.Cuda.check;

import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.KernelModule;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** A CUDA stream that does not synchronize with the default stream. */
public final class CudaStream implements GpuStream {
  final CUstream handle = new CUstream();
  private final long address;

  public CudaStream() {
    check(
        "cuStreamCreate",
        () -> JCudaDriver.cuStreamCreate(handle, CUstream_flags.CU_STREAM_NON_BLOCKING));
    address = JCudaPointer.ofHandle(handle);
  }

  @Override
  public long address() {
    return address;
  }

  @Override
  public boolean isIdle() {
    return Cuda.isIdle(address);
  }

  @Override
  public void zero(long to, long bytes) {
    check(
        "cuMemsetD8Async",
        () -> JCudaDriver.cuMemsetD8Async(JCudaPointer.of(to), (byte) 0, bytes, handle));
  }

  @Override
  public void copy(long from, long to, long bytes) {
    check(
        "cuMemcpyDtoDAsync",
        () ->
            JCudaDriver.cuMemcpyDtoDAsync(
                JCudaPointer.of(to), JCudaPointer.of(from), bytes, handle));
  }

  @Override
  public void upload(long pinned, long to, long bytes) {
    check(
        "cuMemcpyHtoDAsync",
        () ->
            JCudaDriver.cuMemcpyHtoDAsync(
                JCudaPointer.of(to), JCudaPointer.of(pinned), bytes, handle));
  }

  @Override
  public void download(long from, long pinned, long bytes) {
    check(
        "cuMemcpyDtoHAsync",
        () ->
            JCudaDriver.cuMemcpyDtoHAsync(
                JCudaPointer.of(pinned), JCudaPointer.of(from), bytes, handle));
  }

  @Override
  public KernelModule loadKernels() {
    return new CudaModule(this);
  }

  @Override
  public void close() {
    check("cuStreamDestroy", () -> JCudaDriver.cuStreamDestroy(handle));
  }
}
