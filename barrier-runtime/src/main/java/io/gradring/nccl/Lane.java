package io.gradring.nccl;

import io.gradring.DataType;
import io.gradring.bridge.Cublas;
import io.gradring.bridge.CudaEvent;
import io.gradring.bridge.CudaKernels;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Elements;
import io.gradring.core.Health;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import io.gradring.core.Waiter;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A stream, with what is bound to it or cannot be shared with another. The GPU must be current. */
final class Lane {
  private static final long STAGING_BYTES = 2 << 20;

  /**
   * The host runs ahead by at most this many runs of launches. With about a thousand launches
   * queued, the next would block with no deadline.
   */
  private static final int RUNS_AHEAD = 4;

  private static final int LAUNCHES_IN_RUN = 64;
  private static final Waiter.Subject OWN_WORK =
      Waiter.subject("a wait for the GPU", "the work on this rank's stream");

  final CudaStream stream = new CudaStream();
  private final Health health;
  private final NcclOptions options;
  private final Staging staging = new Staging(stream, STAGING_BYTES, this::await);
  private final List<CudaEvent> runEnds =
      Stream.generate(CudaEvent::new).limit(RUNS_AHEAD).toList();
  private long launches;
  private @Nullable CudaKernels kernels;
  private @Nullable Cublas cublas;

  Lane(Health health, NcclOptions options) {
    this.health = health;
    this.options = options;
  }

  synchronized void queueWrite(
      Object array, DataType arrayType, long to, DataType type, long count) {
    long[] from = {RawMemory.firstElement(array)};
    staging.upload(
        (pinned, bytes) -> {
          long elements = bytes / type.bytes();
          Elements.convert(array, from[0], arrayType, null, pinned, type, elements);
          from[0] += elements * arrayType.bytes();
        },
        to,
        count * type.bytes());
  }

  /** {@code finish} waits for the stream, and throws if the bytes must not reach the array. */
  synchronized void read(
      long from, DataType type, Object array, DataType arrayType, long count, Runnable finish) {
    for (long done = 0, step = staging.bytes() / type.bytes(); done < count; done += step) {
      long now = Math.min(step, count - done);
      stream.download(from + done * type.bytes(), staging.address(), now * type.bytes());
      finish.run();
      long to = RawMemory.firstElement(array) + done * arrayType.bytes();
      Elements.convert(null, staging.address(), type, array, to, arrayType, now);
    }
  }

  synchronized void copy(long from, long to, long bytes) {
    limitLead();
    stream.copy(from, to, bytes);
  }

  void drain() {
    await(stream::isIdle);
  }

  void await(BooleanSupplier condition) {
    if (!condition.getAsBoolean()) {
      new Waiter(health, options.callLimit()).until(condition, OWN_WORK);
    }
  }

  synchronized CudaKernels loadKernels() {
    if (kernels == null) {
      kernels = new CudaKernels(stream, Kernel.gpuSymbols());
    }
    return kernels;
  }

  synchronized void launch(Kernel kernel, DataType type, long[] arguments) {
    limitLead();
    loadKernels().launch(kernel.symbol(type), kernel.usefulBlocks(arguments), arguments);
  }

  synchronized void multiply(Product shape, DataType type, long a, long b, double beta, long c) {
    if (cublas == null) {
      cublas = Libraries.cublas(options, stream);
    }
    limitLead();
    cublas.allowTf32(shape.tf32());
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
    staging.close();
    runEnds.forEach(CudaEvent::close);
    stream.close();
  }

  /**
   * Comes before every launch. It waits only for old work, so the GPU has the newer to go on with;
   * and for another thread's {@link #read}, which would never find a busy stream idle.
   */
  synchronized void limitLead() {
    if (++launches % LAUNCHES_IN_RUN == 0) {
      CudaEvent oldest = runEnds.get((int) (launches / LAUNCHES_IN_RUN % RUNS_AHEAD));
      await(oldest::isReached);
      oldest.record(stream);
    }
  }
}
