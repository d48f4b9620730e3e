package io.gradring.backend.gpu;

import io.gradring.DataType;
import io.gradring.bridge.RawMemory;
import io.gradring.bridge.gpu.Blas;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.KernelModule;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.failure.Waiter;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.KernelLaunch;
import io.gradring.memory.Elements;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A stream, with what is bound to it or cannot be shared with another. The GPU must be current. */
final class StreamContext {
  private static final long STAGING_BYTES = 2 << 20;

  /**
   * The host runs ahead by at most this many runs of launches. With about a thousand launches
   * queued, the next would block with no deadline.
   */
  private static final int RUNS_AHEAD = 4;

  private static final int LAUNCHES_IN_RUN = 64;
  private static final Waiter.Subject OWN_WORK =
      Waiter.subject("a wait for the GPU", "the work on this rank's stream");

  final GpuStream stream;
  private final RankHealth health;
  private final Timeout timeout;
  private final GpuRuntime runtime;
  private final StagingBuffers staging;
  private final List<GpuEvent> runEnds;
  private long launches;
  private @Nullable KernelModule kernels;
  private @Nullable Blas blas;

  StreamContext(GpuRuntime runtime, RankHealth health, Timeout timeout) {
    this.runtime = runtime;
    this.health = health;
    this.timeout = timeout;
    this.stream = runtime.gpu().newStream();
    this.staging = new StagingBuffers(runtime.gpu(), stream, STAGING_BYTES, this::await);
    this.runEnds = Stream.generate(runtime.gpu()::newEvent).limit(RUNS_AHEAD).toList();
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

  /** No byte reaches the array unless the collectives before it were sound. */
  synchronized void read(
      long from,
      DataType type,
      Object array,
      DataType arrayType,
      long count,
      QueuedResults queued) {
    long[] to = {RawMemory.firstElement(array)};
    staging.download(
        from,
        count * type.bytes(),
        queued::confirm,
        (pinned, bytes) -> {
          queued.checkResults();
          long elements = bytes / type.bytes();
          Elements.convert(null, pinned, type, array, to[0], arrayType, elements);
          to[0] += elements * arrayType.bytes();
        });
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
      new Waiter(health, timeout).until(condition, OWN_WORK);
    }
  }

  synchronized KernelModule loadKernels() {
    if (kernels == null) {
      kernels = stream.loadKernels();
    }
    return kernels;
  }

  synchronized Blas loadBlas() {
    if (blas == null) {
      blas = runtime.blas().apply(stream);
    }
    return blas;
  }

  synchronized void launch(KernelLaunch launch) {
    limitLead();
    loadKernels().launch(launch.symbol(), launch.usefulBlocks(), launch.words());
  }

  synchronized void multiply(GemmShape shape, DataType type, long a, long b, double beta, long c) {
    Blas products = loadBlas();
    limitLead();
    products.allowTf32(shape.tf32());
    products.gemm(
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
    if (blas != null) {
      blas.close();
    }
    if (kernels != null) {
      kernels.close();
    }
    staging.close();
    runEnds.forEach(GpuEvent::close);
    stream.close();
  }

  /**
   * Comes before every launch. It waits only for old work, so the GPU has the newer to go on with.
   */
  synchronized void limitLead() {
    if (++launches % LAUNCHES_IN_RUN == 0) {
      GpuEvent oldest = runEnds.get((int) (launches / LAUNCHES_IN_RUN % RUNS_AHEAD));
      await(oldest::isReached);
      oldest.record(stream);
    }
  }
}
