package io.gradring.nccl;

import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.Gpu;
import io.gradring.core.Device;
import io.gradring.core.Health;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import io.gradring.core.RankFailure;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A rank's GPU memory, and its two lanes of work. */
final class GpuDevice implements Device {
  private final Gpu gpu;
  private final Health health;
  private final Set<Long> allocations = ConcurrentHashMap.newKeySet();
  private final Lane main;

  /** For deferred calls, so that they overlap with the work on the main lane. */
  private final Lane side;

  private volatile @Nullable Thread sideThread;
  private long scratch;
  private long scratchBytes;

  GpuDevice(Gpu gpu, Health health, NcclOptions options) {
    this.gpu = gpu;
    this.health = health;
    gpu.makeCurrent();
    this.main = new Lane(health, options);
    this.side = new Lane(health, options);
  }

  @Override
  public Backend backend() {
    return Backend.NCCL;
  }

  @Override
  public long stream() {
    return currentStream().address();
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
    currentStream().zero(address, bytes);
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
  public long room(int localRanks) {
    makeCurrent();
    return gpu.freeBytes();
  }

  /** Enough that a kernel takes longer than its launch. */
  @Override
  public long batchBytes() {
    return 64 << 20;
  }

  @Override
  public boolean accepts(long address, long bytes) {
    makeCurrent();
    return gpu.holds(address, bytes);
  }

  @Override
  public void write(Object array, DataType arrayType, long to, DataType type, long count) {
    makeCurrent();
    lane().write(array, arrayType, to, type, count);
  }

  @Override
  public void read(long from, DataType type, Object array, DataType arrayType, long count) {
    makeCurrent();
    lane().read(from, type, array, arrayType, count);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    makeCurrent();
    if (bytes > 0 && from != to) {
      currentStream().copy(from, to, bytes);
    }
  }

  @Override
  public void drain() {
    makeCurrent();
    lane().drain();
  }

  @Override
  public Runnable aside(Runnable work) {
    makeCurrent();
    CudaStream.Mark queuedSoFar = main.stream.mark();
    return () -> {
      makeCurrent();
      queuedSoFar.holdBack(side.stream);
      sideThread = Thread.currentThread();
      try {
        work.run();
        drain();
      } finally {
        sideThread = null;
      }
    };
  }

  @Override
  public void launch(Kernel kernel, DataType type, long[] arguments) {
    makeCurrent();
    lane().launch(kernel, type, arguments);
  }

  @Override
  public void multiply(Product shape, DataType type, long a, long b, double beta, long c) {
    makeCurrent();
    lane().multiply(shape, type, a, b, beta, c);
  }

  /** The stream of this thread's work. */
  CudaStream currentStream() {
    return lane().stream;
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
    main.close();
    side.close();
  }

  private Lane lane() {
    return Thread.currentThread() == sideThread ? side : main;
  }
}
