package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** A queue of work on the current GPU. No method waits for that work. */
public final class CudaStream implements AutoCloseable {
  final CUstream handle = new CUstream();
  private final long address;

  public CudaStream() {
    check(
        "cuStreamCreate",
        () -> JCudaDriver.cuStreamCreate(handle, CUstream_flags.CU_STREAM_NON_BLOCKING));
    address = Address.ofHandle(handle);
  }

  public long address() {
    return address;
  }

  public boolean isIdle() {
    return Cuda.isIdle(address);
  }

  public void zero(long to, long bytes) {
    check(
        "cuMemsetD8Async",
        () -> JCudaDriver.cuMemsetD8Async(Address.of(to), (byte) 0, bytes, handle));
  }

  public void copy(long from, long to, long bytes) {
    check(
        "cuMemcpyDtoDAsync",
        () -> JCudaDriver.cuMemcpyDtoDAsync(Address.of(to), Address.of(from), bytes, handle));
  }

  public void upload(long pinned, long to, long bytes) {
    check(
        "cuMemcpyHtoDAsync",
        () -> JCudaDriver.cuMemcpyHtoDAsync(Address.of(to), Address.of(pinned), bytes, handle));
  }

  public void download(long from, long pinned, long bytes) {
    check(
        "cuMemcpyDtoHAsync",
        () -> JCudaDriver.cuMemcpyDtoHAsync(Address.of(pinned), Address.of(from), bytes, handle));
  }

  @Override
  public void close() {

    check("cuStreamDestroy", () -> JCudaDriver.cuStreamDestroy(handle));
  }
}
