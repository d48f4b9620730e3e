package io.gradring.bridge.cuda;

import static io.gradring.bridge.cuda.Cuda.check;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.PinnedMemory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Locale;
import java.util.UUID;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUuuid;
import jcuda.driver.JCudaDriver;

/** An NVIDIA GPU, whose primary context this retains until it is closed. */
public final class CudaGpu implements Gpu {
  private final int ordinal;
  private final CUdevice device;
  private final CUcontext context = new CUcontext();

  public CudaGpu(int ordinal) {
    this.ordinal = ordinal;
    device = device(ordinal);
    check("cuDevicePrimaryCtxRetain", () -> JCudaDriver.cuDevicePrimaryCtxRetain(context, device));
  }

  /** The UUID as nvidia-smi writes it: GPU-... for a whole GPU, and MIG-... for a slice of one. */
  public static String uuid(int ordinal) {
    byte[] whole = wholeUuidBytes(ordinal);
    return Cuda.sliceUuid(ordinal)
        .filter(slice -> !Arrays.equals(slice, whole))
        .map(slice -> format("MIG-", slice))
        .orElseGet(() -> format("GPU-", whole));
  }

  /** The UUID of the physical GPU, which its MIG slices share. */
  public static String wholeUuid(int ordinal) {
    return format("GPU-", wholeUuidBytes(ordinal));
  }

  private static byte[] wholeUuidBytes(int ordinal) {
    CUuuid uuid = new CUuuid();
    check("cuDeviceGetUuid", () -> JCudaDriver.cuDeviceGetUuid(uuid, device(ordinal)));
    return uuid.bytes;
  }

  private static String format(String prefix, byte[] uuid) {
    ByteBuffer bytes = ByteBuffer.wrap(uuid);
    return prefix + new UUID(bytes.getLong(), bytes.getLong());
  }

  /** The address as sysfs writes it, such as 0000:3b:00.0. */
  public static String pciAddress(int ordinal) {
    String[] address = {""};
    check(
        "cuDeviceGetPCIBusId", () -> JCudaDriver.cuDeviceGetPCIBusId(address, 32, device(ordinal)));
    return address[0].toLowerCase(Locale.ROOT);
  }

  /** It starts no context, which would take memory on the GPU. */
  public static String name(int ordinal) {
    return nameOf(device(ordinal));
  }

  @Override
  public String name() {
    return nameOf(device);
  }

  @Override
  public int ordinal() {
    return ordinal;
  }

  @Override
  public String driver() {
    return "CUDA " + Cuda.driverVersion() + " driver";
  }

  private static String nameOf(CUdevice device) {
    byte[] name = new byte[256];
    check("cuDeviceGetName", () -> JCudaDriver.cuDeviceGetName(name, name.length, device));
    return new String(name, StandardCharsets.UTF_8).split("\0", 2)[0];
  }

  @Override
  public void makeCurrent() {
    check("cuCtxSetCurrent", () -> JCudaDriver.cuCtxSetCurrent(context));
  }

  @Override
  public void clearCurrent() {
    check("cuCtxSetCurrent", () -> JCudaDriver.cuCtxSetCurrent(new CUcontext()));
  }

  @Override
  public long freeBytes() {
    long[] free = new long[1];
    check("cuMemGetInfo", () -> JCudaDriver.cuMemGetInfo(free, new long[1]));
    return free[0];
  }

  @Override
  public long allocate(long bytes) {
    JCudaPointer memory = new JCudaPointer();
    check("cuMemAlloc", () -> JCudaDriver.cuMemAlloc(memory, bytes));
    return memory.value();
  }

  @Override
  public void free(long address) {
    check("cuMemFree", () -> JCudaDriver.cuMemFree(JCudaPointer.of(address)));
  }

  @Override
  public boolean holds(long address, long bytes) {
    // The range may span several of a pool's mappings, so test both ends.
    return isDeviceAddress(address) && isDeviceAddress(address + bytes - 1);
  }

  @Override
  public PinnedMemory allocatePinned(long bytes) {
    return new CudaPinnedMemory(bytes);
  }

  @Override
  public GpuStream newStream() {
    return new CudaStream();
  }

  @Override
  public GpuEvent newEvent() {
    return new CudaEvent();
  }

  @Override
  public void close() {
    Cuda.releaseContext(ordinal);
  }

  private static boolean isDeviceAddress(long address) {
    try {
      check(
          "cuMemGetAddressRange",
          () ->
              JCudaDriver.cuMemGetAddressRange(
                  new CUdeviceptr(), new long[1], JCudaPointer.of(address)));
      return true;
    } catch (BridgeException notFound) {
      return false;
    }
  }

  private static CUdevice device(int ordinal) {
    CUdevice device = new CUdevice();
    check("cuDeviceGet", () -> JCudaDriver.cuDeviceGet(device, ordinal));
    return device;
  }
}
