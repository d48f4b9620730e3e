package io.gradring.gradient.compress;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;

/** Sends every element of a bucket, as it is or rounded to 16 bits. */
public final class DenseReducer implements BucketReducer {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final boolean adasum;
  private final DataType format;
  private final ScratchTensor rounded;

  /** {@code format} is the type on the wire: the gradients' own, or a 16-bit float. */
  public DenseReducer(GradientBuffers buffers, Op op, DataType format) {
    this.communicator = buffers.communicator;
    this.kernels = buffers.kernels;
    this.adasum = op == Op.ADASUM;
    this.format = format;
    this.rounded = buffers.newScratch();
  }

  @Override
  public void reduce(Bucket bucket, double scale, Tensor values) {
    if (format == values.type()) {
      kernels.scale(scale, values);
      allReduce(bucket, values);
      return;
    }
    long n = values.count();
    Tensor halves = rounded.of(format, n);
    boolean bfloat = format == DataType.BFLOAT16;
    // The scale comes before the rounding, so that a sum overflows only if the mean does.
    kernels.launch(
        bfloat
            ? new HalfKernels.ToBfloat16(n, scale, values, halves)
            : new HalfKernels.ToFloat16(n, scale, values, halves));
    allReduce(bucket, halves);
    kernels.launch(
        bfloat
            ? new HalfKernels.FromBfloat16(n, halves, values)
            : new HalfKernels.FromFloat16(n, halves, values));
  }

  private void allReduce(Bucket bucket, Tensor values) {
    if (adasum) {
      communicator.adasum(values, bucket.ends());
    } else {
      communicator.allReduce(values, Op.SUM);
    }
  }
}
