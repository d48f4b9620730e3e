package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import jcuda.NativePointerObject;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** A queue of work on the current GPU. No method waits for that work. */
public final class CudaStream implements AutoCloseable {
  /** A point in a stream's work. The stream owns it until another stream has followed it. */
  public final class Mark {
    private final CUevent event = new CUevent();

    private Mark() {}

    /** Makes later work on {@code follower} wait for this point. Call it once. */
    public void holdBack(CudaStream follower) {
      check("cuStreamWaitEvent", () -> JCudaDriver.cuStreamWaitEvent(follower.handle, event, 0));
      destroy();
    }

    private void destroy() {
      marks.remove(this);
      check("cuEventDestroy", () -> JCudaDriver.cuEventDestroy(event));
    }
  }

  private static final class Peek extends NativePointerObject {
    Peek(NativePointerObject hidden) {
      super(hidden);
    }

    long value() {
      return getNativePointer();
    }
  }

  final CUstream handle = new CUstream();
  private final long address;
  private final Set<Mark> marks = ConcurrentHashMap.newKeySet();

  public CudaStream() {
    check(
        "cuStreamCreate",
        () -> JCudaDriver.cuStreamCreate(handle, CUstream_flags.CU_STREAM_NON_BLOCKING));
    address = new Peek(handle).value();
  }

  public long address() {
    return address;
  }

  public boolean isIdle() {
    return Cuda.isIdle(address);
  }

  public Mark mark() {
    Mark mark = new Mark();
    check(
        "cuEventCreate",
        () -> JCudaDriver.cuEventCreate(mark.event, CUevent_flags.CU_EVENT_DISABLE_TIMING));
    marks.add(mark);
    check("cuEventRecord", () -> JCudaDriver.cuEventRecord(mark.event, handle));
    return mark;
  }

  public void zero(long to, long bytes) {
    check(
        "cuMemsetD8Async",
        () -> JCudaDriver.cuMemsetD8Async(Address.of(to), (byte) 0, bytes, handle));
  }

  public void copy(long from, long to, long bytes) {
    check(
        "cuMemcpyDtoDAsync",
        () -> JCudaDriver.cuMemcpyDtoDAsync(Address.of(to), Address.of(from), bytes, handle));
  }

  public void upload(long pinned, long to, long bytes) {
    check(
        "cuMemcpyHtoDAsync",
        () -> JCudaDriver.cuMemcpyHtoDAsync(Address.of(to), Address.of(pinned), bytes, handle));
  }

  public void download(long from, long pinned, long bytes) {
    check(
        "cuMemcpyDtoHAsync",
        () -> JCudaDriver.cuMemcpyDtoHAsync(Address.of(pinned), Address.of(from), bytes, handle));
  }

  @Override
  public void close() {
    marks.forEach(Mark::destroy);
    check("cuStreamDestroy", () -> JCudaDriver.cuStreamDestroy(handle));
  }
}
