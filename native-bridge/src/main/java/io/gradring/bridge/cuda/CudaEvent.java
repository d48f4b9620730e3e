package io.gradring.bridge.cuda;

import static io.gradring.bridge.cuda.Cuda.check;

import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.JCudaDriver;

/** A CUDA event without timing. Its streams must be CUDA's too. */
final class CudaEvent implements GpuEvent {
  private final CUevent handle = new CUevent();
  private final long address;

  CudaEvent() {
    check(
        "cuEventCreate",
        () -> JCudaDriver.cuEventCreate(handle, CUevent_flags.CU_EVENT_DISABLE_TIMING));
    address = JCudaPointer.ofHandle(handle);
  }

  @Override
  public CudaEvent record(GpuStream stream) {
    check("cuEventRecord", () -> JCudaDriver.cuEventRecord(handle, ((CudaStream) stream).handle));
    return this;
  }

  @Override
  public void holdBack(GpuStream follower) {
    check(
        "cuStreamWaitEvent",
        () -> JCudaDriver.cuStreamWaitEvent(((CudaStream) follower).handle, handle, 0));
  }

  @Override
  public boolean isReached() {
    return Cuda.isReached(address);
  }

  @Override
  public void close() {
    check("cuEventDestroy", () -> JCudaDriver.cuEventDestroy(handle));
  }
}
