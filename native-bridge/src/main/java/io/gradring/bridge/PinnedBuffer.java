package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import jcuda.driver.JCudaDriver;

/** Host memory that a stream copies from and to without blocking the caller. */
public final class PinnedBuffer implements AutoCloseable {
  private final Address memory = new Address();

  public PinnedBuffer(long bytes) {
    check("cuMemAllocHost of " + bytes + " bytes", () -> JCudaDriver.cuMemAllocHost(memory, bytes));
  }

  public long address() {
    return memory.value();
  }

  @Override
  public void close() {
    check("cuMemFreeHost", () -> JCudaDriver.cuMemFreeHost(memory));
  }
}
