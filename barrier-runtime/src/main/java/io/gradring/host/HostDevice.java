package io.gradring.host;

import com.sun.management.OperatingSystemMXBean;
import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.NativeLoops;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Device;
import io.gradring.core.Elements;
import io.gradring.core.Kernel;
import io.gradring.core.Product;
import io.gradring.transport.SharedArena;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Host memory, shared with the host's other ranks where that pays, and the CPU's arithmetic. */
final class HostDevice implements Device, AutoCloseable {
  /** The container's, if there is one. Linux lends more than this, and kills whoever uses it. */
  private static final long MACHINE_BYTES =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();

  /** Collectives copy anything shorter anyway. */
  private static final long SHORTEST_SHARED = 256;

  /** The buffer is null for shared memory. */
  private record Block(long bytes, @Nullable NativeBuffer buffer) {}

  private final Loops loops;
  private final @Nullable SharedArena arena;
  private final long sharedLimit;
  private final Scratch workspace = new Scratch();
  private final Map<Long, Block> blocks = new HashMap<>();
  private long allBytes;
  private long sharedBytes;

  HostDevice(Loops loops, @Nullable SharedArena arena, long sharedLimit) {
    this.loops = loops;
    this.arena = arena;
    this.sharedLimit = sharedLimit;
  }

  @Override
  public Backend backend() {
    return Backend.HOST;
  }

  @Override
  public long stream() {
    return 0;
  }

  @Override
  public long allocate(long bytes) {
    return allocate(bytes, arena);
  }

  @Override
  public long allocatePrivate(long bytes) {
    return allocate(bytes, null);
  }

  /** The JVM's heap may yet grow to its limit. */
  @Override
  public synchronized long room(int localRanks) {
    return Math.max(0, (MACHINE_BYTES - Runtime.getRuntime().maxMemory()) / localRanks - allBytes);
  }

  /** Little enough that a second pass finds the rows in the cache. */
  @Override
  public long batchBytes() {
    return 1 << 20;
  }

  private synchronized long allocate(long bytes, @Nullable SharedArena shared) {
    if (bytes > MACHINE_BYTES - allBytes) {
      throw new BridgeException(
          "out of host memory: its tensors hold "
              + allBytes
              + " bytes, and the machine has "
              + MACHINE_BYTES
              + ". Use more workers, or raise spark.executor.memoryOverhead");
    }
    long address =
        shared != null && bytes >= SHORTEST_SHARED && bytes <= sharedLimit - sharedBytes
            ? shared.allocate(bytes)
            : 0;
    NativeBuffer buffer = address == 0 ? new NativeBuffer(bytes) : null;
    address = buffer == null ? address : buffer.address();
    blocks.put(address, new Block(bytes, buffer));
    allBytes += bytes;
    sharedBytes += buffer == null ? bytes : 0;
    return address;
  }

  @Override
  public synchronized void free(long address) {
    Block block = Objects.requireNonNull(blocks.remove(address));
    allBytes -= block.bytes();
    if (block.buffer() != null) {
      block.buffer().close();
    } else if (arena != null) {
      sharedBytes -= block.bytes();
      arena.free(address);
    }
  }

  @Override
  public boolean accepts(long address, long bytes) {
    return true;
  }

  @Override
  public void write(Object array, DataType arrayType, long to, DataType type, long count) {
    Elements.convert(array, RawMemory.firstElement(array), arrayType, null, to, type, count);
  }

  @Override
  public void read(long from, DataType type, Object array, DataType arrayType, long count) {
    Elements.convert(null, from, type, array, RawMemory.firstElement(array), arrayType, count);
  }

  @Override
  public void copy(long from, long to, long bytes) {
    RawMemory.copy(from, to, bytes);
  }

  @Override
  public void drain() {}

  @Override
  public void launch(Kernel kernel, DataType type, long[] arguments) {
    loops.launch(kernel, type, arguments);
  }

  @Override
  public void multiply(Product shape, DataType type, long a, long b, double beta, long c) {
    synchronized (workspace) {
      loops.multiply(
          shape, type, a, b, beta, c, workspace.atLeast(NativeLoops.GEMM_WORKSPACE_BYTES));
    }
  }

  @Override
  public void close() {
    workspace.close();
  }
}
