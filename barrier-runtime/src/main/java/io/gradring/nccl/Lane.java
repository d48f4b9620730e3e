package io.gradring.nccl;

import io.gradring.DataType;
import io.gradring.bridge.Cublas;
import io.gradring.bridge.CudaKernels;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.PinnedBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Elements;
import io.gradring.core.Health;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import io.gradring.core.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * A stream, with what is bound to it or cannot be shared with another, each made on first use. The
 * GPU must be current.
 */
final class Lane {
  private static final long STAGING_BYTES = 4 << 20;

  final CudaStream stream = new CudaStream();

  private final Health health;
  private final NcclOptions options;
  private @Nullable PinnedBuffer staging;
  private @Nullable CudaKernels kernels;
  private @Nullable Cublas cublas;

  Lane(Health health, NcclOptions options) {
    this.health = health;
    this.options = options;
  }

  synchronized void write(Object array, DataType arrayType, long to, DataType type, long count) {
    long pinned = staging();
    for (long done = 0, step = STAGING_BYTES / type.bytes(); done < count; done += step) {
      long now = Math.min(step, count - done);
      long from = RawMemory.firstElement(array) + done * arrayType.bytes();
      Elements.convert(array, from, arrayType, null, pinned, type, now);
      stream.upload(pinned, to + done * type.bytes(), now * type.bytes());
      drain();
    }
  }

  synchronized void read(long from, DataType type, Object array, DataType arrayType, long count) {
    long pinned = staging();
    for (long done = 0, step = STAGING_BYTES / type.bytes(); done < count; done += step) {
      long now = Math.min(step, count - done);
      stream.download(from + done * type.bytes(), pinned, now * type.bytes());
      drain();
      long to = RawMemory.firstElement(array) + done * arrayType.bytes();
      Elements.convert(null, pinned, type, array, to, arrayType, now);
    }
  }

  void drain() {
    new Waiter(health, options.callLimit())
        .until(
            stream::isIdle, Waiter.subject("a wait for the GPU", "the work on this rank's stream"));
  }

  synchronized void launch(Kernel kernel, DataType type, long[] arguments) {
    if (kernels == null) {
      kernels = new CudaKernels(stream);
    }
    long blocks =
        kernel.takesBlockPerRow()
            ? arguments[0]
            : (arguments[0] + CudaKernels.BLOCK_THREADS - 1) / CudaKernels.BLOCK_THREADS;
    kernels.launch(kernel.symbol(type), blocks, arguments);
  }

  synchronized void multiply(Product shape, DataType type, long a, long b, double beta, long c) {
    if (cublas == null) {
      cublas = Libraries.cublas(options, stream);
    }
    cublas.gemm(
        type == DataType.FLOAT64,
        shape.transposedA(),
        shape.transposedB(),
        shape.m(),
        shape.n(),
        shape.k(),
        a,
        b,
        beta,
        c);
  }

  void close() {
    if (cublas != null) {
      cublas.close();
    }
    if (kernels != null) {
      kernels.close();
    }
    if (staging != null) {
      staging.close();
    }
    stream.close();
  }

  private long staging() {
    if (staging == null) {
      staging = new PinnedBuffer(STAGING_BYTES);
    }
    return staging.address();
  }
}
