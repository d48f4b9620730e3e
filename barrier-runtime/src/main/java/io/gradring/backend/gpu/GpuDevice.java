package io.gradring.backend.gpu;

import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.KernelLaunch;
import io.gradring.memory.MemoryLimits;
import io.gradring.spi.Device;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.metrics.source.Source;
import org.jspecify.annotations.Nullable;

/** A rank's GPU memory, and its two streams. */
public final class GpuDevice implements Device {
  /** A kernel on this many bytes takes longer than its launch. */
  private static final long BATCH_BYTES = 64 << 20;

  /** What the fastest GPUs read in about a millisecond, so that launches hardly count. */
  private static final long RESIDENT_BATCH_BYTES = 2L << 30;

  private final Backend backend;
  private final Gpu gpu;
  private final RankHealth health;
  private final QueuedResults queued;
  private final int ranksInProcess;
  private final MemoryPool pool;
  private final StreamContext main;

  /** Deferred and forked calls run here, so that they overlap with the main stream's work. */
  private final StreamContext side;

  private final GpuEvent handover;

  /** One for each deferred call that has not started. */
  private final Set<GpuEvent> deferredFrom = ConcurrentHashMap.newKeySet();

  private volatile @Nullable Thread sideThread;
  private volatile boolean forked;
  private volatile boolean hasKernels;
  private @Nullable UploadStream copies;
  private long scratch;
  private long scratchBytes;

  public GpuDevice(
      Backend backend,
      GpuRuntime runtime,
      RankHealth health,
      Timeout timeout,
      QueuedResults queued,
      int ranksInProcess) {
    this.gpu = runtime.gpu();
    this.backend = backend;
    this.health = health;
    this.queued = queued;
    this.ranksInProcess = ranksInProcess;
    gpu.makeCurrent();
    this.pool = new MemoryPool(gpu);
    this.main = new StreamContext(runtime, health, timeout);
    this.side = new StreamContext(runtime, health, timeout);
    this.handover = gpu.newEvent();
  }

  @Override
  public boolean isGpu() {
    return true;
  }

  @Override
  public Backend backend() {
    return backend;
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
    pool.free(current(), address);
    try {
      trimIfIdle();
    } catch (BridgeException e) {
      health.fail("closing a tensor", e);
    }
  }

  @Override
  public MemoryLimits limits(int localRanks) {
    makeCurrent();
    return new MemoryLimits(
        gpu.freeBytes() + pool.keptBytes(),
        BATCH_BYTES,
        RESIDENT_BATCH_BYTES,
        Runtime.getRuntime().maxMemory() / ranksInProcess,
        false);
  }

  @Override
  public boolean accepts(long address, long bytes) {
    makeCurrent();
    return gpu.holds(address, bytes);
  }

  @Override
  public void write(Object array, DataType arrayType, long to, DataType type, long count) {
    makeCurrent();
    current().queueWrite(array, arrayType, to, type, count);
    current().drain();
  }

  @Override
  public void queueWrite(Object array, long to, DataType type, long count) {
    makeCurrent();
    current().queueWrite(array, type, to, type, count);
  }

  @Override
  public synchronized void streamIn(Source source, long to, long bytes) {
    makeCurrent();
    if (copies == null) {
      copies = new UploadStream(gpu, main);
    }
    copies.upload(source, to, bytes);
  }

  @Override
  public void read(long from, DataType type, Object array, DataType arrayType, long count) {
    makeCurrent();
    current().read(from, type, array, arrayType, count, queued);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    makeCurrent();
    if (bytes > 0 && from != to) {
      current().copy(from, to, bytes);
    }
  }

  @Override
  public void drain() {
    makeCurrent();
    current().drain();
  }

  @Override
  public Runnable onSideStream(Runnable work) {
    makeCurrent();
    GpuEvent queuedSoFar = gpu.newEvent();
    deferredFrom.add(queuedSoFar.record(main.stream));
    return () -> {
      makeCurrent();
      queuedSoFar.holdBack(side.stream);
      deferredFrom.remove(queuedSoFar);
      queuedSoFar.close();
      runOnSideStream(work);
      side.drain();
    };
  }

  @Override
  public void fork(Runnable work) {
    makeCurrent();
    handover.record(main.stream).holdBack(side.stream);
    forked = true;
    runOnSideStream(work);
  }

  @Override
  public void join() {
    if (forked) {
      makeCurrent();
      handover.record(side.stream).holdBack(main.stream);
      forked = false;
    }
  }

  @Override
  public String arithmetic() {
    makeCurrent();
    return gpu.name() + " with BLAS " + main.loadBlas().version();
  }

  /** Compiling the kernels can take seconds, so a run that uses no kernel loads none. */
  @Override
  public void launch(KernelLaunch launch) {
    makeCurrent();
    if (!hasKernels) {
      main.loadKernels();
      side.loadKernels();
      hasKernels = true;
    }
    current().launch(launch);
  }

  @Override
  public void multiply(GemmShape shape, DataType type, long a, long b, double beta, long c) {
    makeCurrent();
    current().multiply(shape, type, a, b, beta, c);
  }

  /** Waits for this thread's stream, and fails unless every queued collective is sound. */
  public void synchronize() {
    queued.confirm();
    drain();
    queued.checkResults();
  }

  /** The stream of this thread's work. */
  public GpuStream currentStream() {
    return current().stream;
  }

  /** Call it for a launch that goes straight to {@link #currentStream}. */
  public void limitLead() {
    current().limitLead();
  }

  public void makeCurrent() {
    gpu.makeCurrent();
  }

  /** Memory for a collective on an array, as large as the largest so far. */
  public long scratch(long bytes) {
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
  public void close() {
    pool.close();
    if (copies != null) {
      copies.close();
    }
    deferredFrom.forEach(GpuEvent::close);
    handover.close();
    main.close();
    side.close();
  }

  private long allocateOrTrim(long bytes) {
    try {
      return pool.allocate(current(), bytes);
    } catch (BridgeException noRoom) {
      if (pool.keptBytes() == 0) {
        throw noRoom;
      }
      main.drain();
      side.drain();
      pool.trim();
      return pool.allocate(current(), bytes);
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

  private void runOnSideStream(Runnable work) {
    sideThread = Thread.currentThread();
    try {
      work.run();
    } finally {
      sideThread = null;
    }
  }

  private StreamContext current() {
    return Thread.currentThread() == sideThread ? side : main;
  }
}
