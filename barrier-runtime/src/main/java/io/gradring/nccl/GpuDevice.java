package io.gradring.nccl;

import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Cublas;
import io.gradring.bridge.CudaKernels;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.Gpu;
import io.gradring.bridge.PinnedBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Device;
import io.gradring.core.Elements;
import io.gradring.core.Health;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import io.gradring.core.RankFailure;
import io.gradring.core.Waiter;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A rank's GPU memory and arithmetic, all on one stream. What it needs it makes on first use. */
final class GpuDevice implements Device {
  private static final long STAGING_BYTES = 4 << 20;

  final CudaStream stream;

  /** For async collectives, so that they overlap with the work on {@link #stream}. */
  final CudaStream asyncStream;

  private final Gpu gpu;
  private final Health health;
  private final NcclOptions options;
  private final Set<Long> allocations = ConcurrentHashMap.newKeySet();
  private @Nullable PinnedBuffer staging;
  private @Nullable CudaKernels kernels;
  private @Nullable Cublas cublas;
  private long scratch;
  private long scratchBytes;

  GpuDevice(Gpu gpu, Health health, NcclOptions options) {
    this.gpu = gpu;
    this.health = health;
    this.options = options;
    gpu.makeCurrent();
    this.stream = new CudaStream();
    this.asyncStream = new CudaStream();
  }

  @Override
  public Backend backend() {
    return Backend.NCCL;
  }

  @Override
  public long stream() {
    return stream.address();
  }

  @Override
  public long allocate(long bytes) {
    makeCurrent();
    long address;
    try {
      address = gpu.allocate(bytes);
    } catch (BridgeException e) {
      throw new BridgeException(
          e.getMessage()
              + " for "
              + bytes
              + " bytes, with "
              + gpu.freeBytes()
              + " free on "
              + gpu.name()
              + ". Close tensors that are no longer needed, or use more workers",
          e);
    }
    allocations.add(address);
    stream.zero(address, bytes);
    // The caller may use the address on a stream of their own.
    drain();
    return address;
  }

  /** Freeing waits for the whole GPU, so after a failure it is left to {@link #close}. */
  @Override
  public void free(long address) {
    if (health.hasFailed()) {
      return;
    }
    try {
      drain();
      allocations.remove(address);
      gpu.free(address);
    } catch (BridgeException | RankFailure e) {
      health.fail("closing a tensor", e);
    }
  }

  @Override
  public boolean accepts(long address, long bytes) {
    makeCurrent();
    return gpu.holds(address, bytes);
  }

  @Override
  public synchronized void write(
      Object array, DataType arrayType, long to, DataType type, long count) {
    long pinned = staging();
    for (long done = 0, step = STAGING_BYTES / type.bytes(); done < count; done += step) {
      long now = Math.min(step, count - done);
      Elements.convert(
          array,
          RawMemory.firstElement(array) + done * arrayType.bytes(),
          arrayType,
          null,
          pinned,
          type,
          now);
      stream.upload(pinned, to + done * type.bytes(), now * type.bytes());
      drain();
    }
  }

  @Override
  public synchronized void read(
      long from, DataType type, Object array, DataType arrayType, long count) {
    long pinned = staging();
    for (long done = 0, step = STAGING_BYTES / type.bytes(); done < count; done += step) {
      long now = Math.min(step, count - done);
      stream.download(from + done * type.bytes(), pinned, now * type.bytes());
      drain();
      Elements.convert(
          null,
          pinned,
          type,
          array,
          RawMemory.firstElement(array) + done * arrayType.bytes(),
          arrayType,
          now);
    }
  }

  @Override
  public void copy(long from, long to, long bytes) {
    makeCurrent();
    if (bytes > 0 && from != to) {
      stream.copy(from, to, bytes);
    }
  }

  @Override
  public void drain() {
    makeCurrent();
    new Waiter(health, options.callLimit())
        .until(
            stream::isIdle, Waiter.subject("a wait for the GPU", "the work on this rank's stream"));
  }

  @Override
  public synchronized void launch(Kernel kernel, DataType type, long[] arguments) {
    makeCurrent();
    if (kernels == null) {
      kernels = new CudaKernels(stream);
    }
    long blocks =
        kernel.takesBlockPerRow()
            ? arguments[0]
            : (arguments[0] + CudaKernels.BLOCK_THREADS - 1) / CudaKernels.BLOCK_THREADS;
    kernels.launch(kernel.symbol(type), blocks, arguments);
  }

  @Override
  public synchronized void multiply(
      Product shape, DataType type, long a, long b, double beta, long c) {
    makeCurrent();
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

  void makeCurrent() {
    gpu.makeCurrent();
  }

  /** Memory for a collective on an array, as large as the largest so far. */
  long scratch(long bytes) {
    if (bytes > scratchBytes) {
      if (scratch != 0) {
        free(scratch);
      }
      scratch = allocate(bytes);
      scratchBytes = bytes;
    }
    return scratch;
  }

  /** Blocks for as long as the GPU has work. */
  void close() {
    allocations.forEach(gpu::free);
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
    asyncStream.close();
  }

  private long staging() {
    makeCurrent();
    if (staging == null) {
      staging = new PinnedBuffer(STAGING_BYTES);
    }
    return staging.address();
  }
}
