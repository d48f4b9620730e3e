package io.gradring.bridge.cuda;

import static io.gradring.bridge.cuda.Cuda.check;

import io.gradring.bridge.gpu.PinnedMemory;
import jcuda.driver.JCudaDriver;

/** Page-locked host memory from the CUDA driver. */
final class CudaPinnedMemory implements PinnedMemory {
  private final JCudaPointer memory = new JCudaPointer();

  CudaPinnedMemory(long bytes) {
    check("cuMemAllocHost of " + bytes + " bytes", () -> JCudaDriver.cuMemAllocHost(memory, bytes));
  }

  @Override
  public long address() {
    return memory.value();
  }

  @Override
  public void close() {
    check("cuMemFreeHost", () -> JCudaDriver.cuMemFreeHost(memory));
  }
}
