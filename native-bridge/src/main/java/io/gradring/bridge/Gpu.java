package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.UUID;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUuuid;
import jcuda.driver.JCudaDriver;

/** A hold on one GPU's primary context, which NCCL, cuBLAS and the user's own code share. */
public final class Gpu implements AutoCloseable {
  private final CUdevice device;
  private final CUcontext context = new CUcontext();

  public Gpu(int ordinal) {
    device = device(ordinal);
    check("cuDevicePrimaryCtxRetain", () -> JCudaDriver.cuDevicePrimaryCtxRetain(context, device));
  }

  /** As nvidia-smi writes it: GPU-... for a whole GPU, and MIG-... for a slice of one. */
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

  /** It starts no context, which would take memory on the GPU. */
  public static String name(int ordinal) {
    return nameOf(device(ordinal));
  }

  public String name() {
    return nameOf(device);
  }

  private static String nameOf(CUdevice device) {
    byte[] name = new byte[256];
    check("cuDeviceGetName", () -> JCudaDriver.cuDeviceGetName(name, name.length, device));
    return new String(name, StandardCharsets.UTF_8).split("\0", 2)[0];
  }

  /** Every thread must call this before it works on the GPU. */
  public void makeCurrent() {
    check("cuCtxSetCurrent", () -> JCudaDriver.cuCtxSetCurrent(context));
  }

  /** Leaves the calling thread, which may go back to a pool, with no GPU. */
  public static void clearCurrent() {
    check("cuCtxSetCurrent", () -> JCudaDriver.cuCtxSetCurrent(new CUcontext()));
  }

  public long freeBytes() {
    long[] free = new long[1];
    check("cuMemGetInfo", () -> JCudaDriver.cuMemGetInfo(free, new long[1]));
    return free[0];
  }

  public long allocate(long bytes) {
    Address memory = new Address();
    check("cuMemAlloc", () -> JCudaDriver.cuMemAlloc(memory, bytes));
    return memory.value();
  }

  /** Waits for all of the GPU's work, with no deadline. */
  public void free(long address) {
    check("cuMemFree", () -> JCudaDriver.cuMemFree(Address.of(address)));
  }

  /** Whether the range lies in device memory. It may span a pool's mappings, so test both ends. */
  public boolean holds(long address, long bytes) {
    return isDeviceAddress(address) && isDeviceAddress(address + bytes - 1);
  }

  @Override
  public void close() {
    check("cuDevicePrimaryCtxRelease", () -> JCudaDriver.cuDevicePrimaryCtxRelease(device));
  }

  private static boolean isDeviceAddress(long address) {
    try {
      check(
          "cuMemGetAddressRange",
          () ->
              JCudaDriver.cuMemGetAddressRange(
                  new CUdeviceptr(), new long[1], Address.of(address)));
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
