package io.gradring.nccl;

import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.CudaEvent;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.Gpu;
import io.gradring.core.Device;
import io.gradring.core.Health;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A rank's GPU memory, and its two lanes of work. */
final class GpuDevice implements Device {
  private final Gpu gpu;
  private final Health health;
  private final QueuedCalls queued;
  private final int ranksInProcess;
  private final MemoryPool pool;
  private final Lane main;

  /** For deferred and forked calls, so that they overlap with the work on the main lane. */
  private final Lane side;

  private final CudaEvent handover;

  /** One for each deferred call that has not started. */
  private final Set<CudaEvent> deferredFrom = ConcurrentHashMap.newKeySet();

  private volatile @Nullable Thread sideThread;
  private volatile boolean forked;
  private volatile boolean hasKernels;
  private @Nullable CopyStream copies;
  private long scratch;
  private long scratchBytes;

  GpuDevice(Gpu gpu, Health health, NcclOptions options, QueuedCalls queued, int ranksInProcess) {
    this.gpu = gpu;
    this.health = health;
    this.queued = queued;
    this.ranksInProcess = ranksInProcess;
    gpu.makeCurrent();
    this.pool = new MemoryPool(gpu);
    this.main = new Lane(health, options);
    this.side = new Lane(health, options);
    this.handover = new CudaEvent();
  }

  @Override
  public boolean isGpu() {
    return true;
  }

  @Override
  public int ranksInProcess() {
    return ranksInProcess;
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
      address = allocateOrTrim(bytes);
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
    currentStream().zero(address, bytes);
    // The caller may use the address on a stream of their own.
    drain();
    trimIfIdle();
    return address;
  }

  @Override
  public void free(long address) {
    pool.free(lane(), address);
    try {
      trimIfIdle();
    } catch (BridgeException e) {
      health.fail("closing a tensor", e);
    }
  }

  @Override
  public long room(int localRanks) {
    makeCurrent();
    return gpu.freeBytes() + pool.keptBytes();
  }

  /** Enough that a kernel takes longer than its launch. */
  @Override
  public long batchBytes() {
    return 64 << 20;
  }

  /** What the fastest GPUs read in about a millisecond, so that launches hardly count. */
  @Override
  public long residentBatchBytes() {
    return 2L << 30;
  }

  @Override
  public boolean accepts(long address, long bytes) {
    makeCurrent();
    return gpu.holds(address, bytes);
  }

  @Override
  public void write(Object array, DataType arrayType, long to, DataType type, long count) {
    makeCurrent();
    lane().queueWrite(array, arrayType, to, type, count);
    lane().drain();
  }

  @Override
  public void queueWrite(Object array, long to, DataType type, long count) {
    makeCurrent();
    lane().queueWrite(array, type, to, type, count);
  }

  @Override
  public synchronized void streamIn(Source source, long to, long bytes) {
    makeCurrent();
    if (copies == null) {
      copies = new CopyStream(main);
    }
    copies.upload(source, to, bytes);
  }

  @Override
  public void read(long from, DataType type, Object array, DataType arrayType, long count) {
    makeCurrent();
    lane().read(from, type, array, arrayType, count, this::synchronize);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    makeCurrent();
    if (bytes > 0 && from != to) {
      lane().copy(from, to, bytes);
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
    CudaEvent queuedSoFar = new CudaEvent();
    deferredFrom.add(queuedSoFar.record(main.stream));
    return () -> {
      makeCurrent();
      queuedSoFar.holdBack(side.stream);
      deferredFrom.remove(queuedSoFar);
      queuedSoFar.close();
      onSideLane(work);
      side.drain();
    };
  }

  @Override
  public void fork(Runnable work) {
    makeCurrent();
    handover.record(main.stream).holdBack(side.stream);
    forked = true;
    onSideLane(work);
  }

  @Override
  public void join() {
    if (forked) {
      makeCurrent();
      handover.record(side.stream).holdBack(main.stream);
      forked = false;
    }
  }

  /** Compiling the PTX can take seconds, so a run that uses no kernel loads none. */
  @Override
  public void launch(Kernel kernel, DataType type, long[] arguments) {
    makeCurrent();
    if (!hasKernels) {
      main.loadKernels();
      side.loadKernels();
      hasKernels = true;
    }
    lane().launch(kernel, type, arguments);
  }

  @Override
  public void multiply(Product shape, DataType type, long a, long b, double beta, long c) {
    makeCurrent();
    lane().multiply(shape, type, a, b, beta, c);
  }

  /** Waits for this thread's lane, and fails unless every queued collective is sound. */
  void synchronize() {
    queued.confirm();
    drain();
    queued.checkResults();
  }

  /** The stream of this thread's work. */
  CudaStream currentStream() {
    return lane().stream;
  }

  /** For a launch that goes straight to {@link #currentStream}. */
  void limitLead() {
    lane().limitLead();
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
    pool.close();
    if (copies != null) {
      copies.close();
    }
    deferredFrom.forEach(CudaEvent::close);
    handover.close();
    main.close();
    side.close();
  }

  private long allocateOrTrim(long bytes) {
    try {
      return pool.allocate(lane(), bytes);
    } catch (BridgeException noRoom) {
      if (pool.keptBytes() == 0) {
        throw noRoom;
      }
      main.drain();
      side.drain();
      pool.trim();
      return pool.allocate(lane(), bytes);
    }
  }

  private void trimIfIdle() {
    if (pool.keepsTooMuch() && !health.hasFailed()) {
      makeCurrent();
      if (main.stream.isIdle() && side.stream.isIdle()) {
        pool.trim();
      }
    }
  }

  private void onSideLane(Runnable work) {
    sideThread = Thread.currentThread();
    try {
      work.run();
    } finally {
      sideThread = null;
    }
  }

  private Lane lane() {
    return Thread.currentThread() == sideThread ? side : main;
  }
}
