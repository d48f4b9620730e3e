package io.gradring.bridge.hip;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.PinnedMemory;
import java.util.function.Supplier;

/**
 * An AMD GPU. HIP keeps one context for it as long as the process lives.
 *
 * @param compiler is asked for only by a run that launches a kernel
 */
public record HipGpu(Hip hip, int ordinal, Supplier<Hiprtc> compiler) implements Gpu {
  private record Pinned(Hip hip, long address) implements PinnedMemory {
    @Override
    public void close() {
      hip.call(HipCall.HOST_FREE, address);
    }
  }

  @Override
  public String name() {
    return hip.name(ordinal);
  }

  @Override
  public String driver() {
    return "HIP " + hip.version();
  }

  @Override
  public void makeCurrent() {
    hip.call(HipCall.SET_DEVICE, ordinal);
  }

  @Override
  public void clearCurrent() {}

  @Override
  public long freeBytes() {
    try (NativeBuffer total = new NativeBuffer(Long.BYTES)) {
      return hip.result(HipCall.MEM_GET_INFO, total.address(), 0);
    }
  }

  @Override
  public long allocate(long bytes) {
    return hip.result(HipCall.MALLOC, bytes, 0);
  }

  @Override
  public void free(long address) {
    hip.call(HipCall.FREE, address);
  }

  @Override
  public boolean holds(long address, long bytes) {
    // The range may span several of a pool's mappings, so test both ends.
    try (NativeBuffer size = new NativeBuffer(Long.BYTES)) {
      hip.result(HipCall.MEM_GET_ADDRESS_RANGE, size.address(), address);
      hip.result(HipCall.MEM_GET_ADDRESS_RANGE, size.address(), address + bytes - 1);
      return true;
    } catch (BridgeException notFound) {
      return false;
    }
  }

  @Override
  public PinnedMemory allocatePinned(long bytes) {
    return new Pinned(hip, hip.result(HipCall.HOST_MALLOC, bytes, 0));
  }

  @Override
  public GpuStream newStream() {
    long stream = hip.result(HipCall.STREAM_CREATE, Hip.STREAM_NON_BLOCKING, 0);
    return new HipStream(hip, stream, () -> compiler.get().kernelsFor(hip.architecture(ordinal)));
  }

  @Override
  public GpuEvent newEvent() {
    return new HipEvent(hip, hip.result(HipCall.EVENT_CREATE, Hip.EVENT_DISABLE_TIMING, 0));
  }

  @Override
  public void close() {}
}
