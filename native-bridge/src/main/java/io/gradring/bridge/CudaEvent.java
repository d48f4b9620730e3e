package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.JCudaDriver;

/** A point in a stream's work. Until it is first recorded, it counts as reached. */
public final class CudaEvent implements AutoCloseable {
  private final CUevent handle = new CUevent();
  private final long address;

  public CudaEvent() {
    check(
        "cuEventCreate",
        () -> JCudaDriver.cuEventCreate(handle, CUevent_flags.CU_EVENT_DISABLE_TIMING));
    address = Address.ofHandle(handle);
  }

  /** Moves the point to the end of what has been queued on {@code stream}. */
  public CudaEvent record(CudaStream stream) {
    check("cuEventRecord", () -> JCudaDriver.cuEventRecord(handle, stream.handle));
    return this;
  }

  /** Makes later work on {@code follower} wait for the point, as it is now. */
  public void holdBack(CudaStream follower) {
    check("cuStreamWaitEvent", () -> JCudaDriver.cuStreamWaitEvent(follower.handle, handle, 0));
  }

  public boolean isReached() {
    return Cuda.isReached(address);
  }

  @Override
  public void close() {
    check("cuEventDestroy", () -> JCudaDriver.cuEventDestroy(handle));
  }
}
