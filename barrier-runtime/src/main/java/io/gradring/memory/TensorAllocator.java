package io.gradring.memory;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Tensor;
import io.gradring.bridge.BridgeException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Makes one rank's tensors, and closes those that its worker leaves open. */
public final class TensorAllocator {
  private static final long MAX_BYTES = 1L << 46;

  private final DeviceMemory device;
  private final RankHealth health;
  private final Set<Allocation> open = ConcurrentHashMap.newKeySet();

  /** Stands for all wrapped memory, and is held by every allocation until that is freed. */
  private final Allocation lifetime;

  /** Runs {@code onEnd} once this is closed and no memory is in use, on the thread that is last. */
  public TensorAllocator(DeviceMemory device, RankHealth health, Runnable onEnd) {
    this.device = device;
    this.health = health;
    this.lifetime = new Allocation(onEnd);
  }

  public DeviceMemory device() {
    return device;
  }

  public RankHealth health() {
    return health;
  }

  public DeviceTensor allocate(DataType type, long count) {
    return allocate(type, count, device::allocate);
  }

  public DeviceTensor allocatePrivate(DataType type, long count) {
    return allocate(type, count, device::allocatePrivate);
  }

  private synchronized DeviceTensor allocate(
      DataType type, long count, LongUnaryOperator allocator) {
    long bytes = checkedBytes(type, count);
    enter();
    long address;
    try {
      address = allocator.applyAsLong(Math.max(bytes, 1));
    } catch (BridgeException e) {
      leave();
      throw new GradringException(
          "Rank "
              + health.rank()
              + " cannot allocate a tensor of "
              + count
              + " x "
              + type
              + " ("
              + bytes
              + " bytes): "
              + e.getMessage(),
          e);
    } catch (RankFailure e) {
      leave();
      throw health.fail("tensor", e);
    }
    Allocation[] self = new Allocation[1];
    self[0] = new Allocation(() -> free(self[0], address));
    open.add(self[0]);
    return new DeviceTensor(this, self[0], null, address, type, count);
  }

  public Tensor wrap(long address, DataType type, long count) {
    long bytes = checkedBytes(type, count);
    enter();
    try {
      if (bytes > 0
          && (address <= 0 || address % type.bytes() != 0 || !device.accepts(address, bytes))) {
        throw new IllegalArgumentException(
            "Cannot wrap "
                + count
                + " x "
                + type
                + " at 0x"
                + Long.toHexString(address)
                + ": that is not memory of the "
                + device.backend()
                + " backend, aligned to an element");
      }
      // A slice, so that closing it leaves the other wrapped memory open.
      return new DeviceTensor(this, lifetime, null, address, type, count).slice(0, count);
    } finally {
      leave();
    }
  }

  /** Returns the argument as one of this rank's tensors. */
  public DeviceTensor own(@Nullable Tensor tensor) {
    if (tensor instanceof DeviceTensor view && view.belongsTo(this)) {
      return view;
    }
    throw new IllegalArgumentException(
        "Cannot use "
            + tensor
            + " on rank "
            + health.rank()
            + ": it is not from this rank's tensor() or wrap()");
  }

  /** Retains the view, and returns one of the same memory that a close of it leaves usable. */
  public Tensor hold(DeviceTensor view) {
    return new DeviceTensor(this, lifetime, null, view.retain(), view.type(), view.count());
  }

  /** Keeps the backend open until {@link #leave}. */
  void enter() {
    if (!lifetime.retain()) {
      throw closedError();
    }
  }

  public boolean isClosed() {
    return lifetime.isClosed();
  }

  public IllegalStateException closedError() {
    return new IllegalStateException(
        "Cannot use the communicator of rank " + health.rank() + ": its worker has returned");
  }

  void leave() {
    lifetime.release();
  }

  /** Returns what closes every tensor that is allocated from now until it runs. */
  public Runnable scope() {
    Set<Allocation> earlier = Set.copyOf(open);
    return () ->
        List.copyOf(open).stream()
            .filter(made -> !earlier.contains(made))
            .forEach(Allocation::close);
  }

  public synchronized void close() {
    List.copyOf(open).forEach(Allocation::close);
    lifetime.close();
  }

  private void free(Allocation allocation, long address) {
    open.remove(allocation);
    try {
      device.free(address);
    } finally {
      leave();
    }
  }

  private static long checkedBytes(@Nullable DataType type, long count) {
    if (type == null || count < 0 || count > MAX_BYTES / type.bytes()) {
      throw new IllegalArgumentException("Cannot make a tensor of " + count + " x " + type);
    }
    return count * type.bytes();
  }
}
