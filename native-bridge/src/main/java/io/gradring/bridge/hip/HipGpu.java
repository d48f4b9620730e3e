package io.gradring.bridge.hip;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.PinnedMemory;
import java.util.function.Supplier;

/** An AMD GPU. HIP keeps one context for it as long as the process lives. */
public final class HipGpu implements Gpu {
  private record Pinned(Hip hip, long address) implements PinnedMemory {
    @Override
    public void close() {
      hip.call(HipCall.HOST_FREE, address);
    }
  }

  private final Hip hip;
  private final int ordinal;
  private final Supplier<Hiprtc> compiler;

  /** Only a run that launches a kernel asks for the compiler. */
  public HipGpu(Hip hip, int ordinal, Supplier<Hiprtc> compiler) {
    this.hip = hip;
    this.ordinal = ordinal;
    this.compiler = compiler;
  }

  @Override
  public int ordinal() {
    return ordinal;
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
    return new HipStream(hip, () -> compiler.get().kernelsFor(hip.architecture(ordinal)));
  }

  @Override
  public GpuEvent newEvent() {
    return new HipEvent(hip);
  }

  @Override
  public void close() {}
}
