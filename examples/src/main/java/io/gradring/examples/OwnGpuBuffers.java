package io.gradring.examples;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import jcuda.CudaException;
import jcuda.Pointer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.apache.spark.sql.SparkSession;

/** Reduces GPU memory that the job allocated itself, with JCuda. It needs a GPU for each worker. */
public final class OwnGpuBuffers {
  /** JCuda shows a pointer's address only to its subclasses. */
  private static final class Buffer extends CUdeviceptr {
    long address() {
      return getNativePointer();
    }
  }

  private OwnGpuBuffers() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("OwnGpuBuffers").getOrCreate()) {
      List<float[]> sums =
          Gradring.on(spark)
              .set("spark.gradring.backend", "nccl")
              .run(
                  (comm, none) -> {
                    // The rank's GPU is already current on this thread.
                    float[] values = {1, comm.rank()};
                    long bytes = (long) values.length * Float.BYTES;
                    Buffer buffer = new Buffer();
                    check(JCudaDriver.cuMemAlloc(buffer, bytes));
                    try {
                      check(JCudaDriver.cuMemcpyHtoD(buffer, Pointer.to(values), bytes));
                      // A copy from pageable memory may return before the data is on the GPU.
                      check(JCudaDriver.cuCtxSynchronize());
                      comm.allReduce(
                          comm.wrap(buffer.address(), DataType.FLOAT32, values.length), Op.SUM);
                      check(JCudaDriver.cuMemcpyDtoH(Pointer.to(values), buffer, bytes));
                    } finally {
                      JCudaDriver.cuMemFree(buffer);
                    }
                    return values;
                  });
      System.out.println("The sum is " + Arrays.toString(sums.get(0)));
    }
  }

  private static void check(int status) {
    if (status != CUresult.CUDA_SUCCESS) {
      throw new CudaException(CUresult.stringFor(status));
    }
  }
}
