package io.gradring.backend.gpu;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.gpu.Gpu;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;

/**
 * A rank's device memory. The driver's own free waits for the whole GPU, and so for any peer that a
 * queued collective waits for. So freed blocks are kept, and serve the stream that freed them, on
 * which new work follows their old. The GPU must be current.
 */
final class MemoryPool {
  /** Beyond this, other users of the GPU get memory back as soon as that needs no wait. */
  private static final long MAX_KEPT_BYTES = 1L << 30;

  private final Gpu gpu;
  private final Map<Long, Long> sizes = new HashMap<>();
  private final Map<StreamContext, NavigableMap<Long, Deque<Long>>> kept = new HashMap<>();
  private long keptBytes;

  MemoryPool(Gpu gpu) {
    this.gpu = gpu;
  }

  /** Throws a {@link BridgeException} if the GPU has no room. */
  long allocate(StreamContext stream, long bytes) {
    long address = reuse(stream, bytes);
    if (address == 0) {
      address = gpu.allocate(bytes);
      synchronized (this) {
        sizes.put(address, bytes);
      }
    }
    return address;
  }

  synchronized void free(StreamContext stream, long address) {
    long bytes = Objects.requireNonNull(sizes.get(address));
    blocksOf(stream).computeIfAbsent(bytes, first -> new ArrayDeque<>()).push(address);
    keptBytes += bytes;
  }

  synchronized long keptBytes() {
    return keptBytes;
  }

  boolean keepsTooMuch() {
    return keptBytes() > MAX_KEPT_BYTES;
  }

  /** Gives the kept blocks back to the driver, which waits for the GPU. */
  synchronized void trim() {
    for (NavigableMap<Long, Deque<Long>> blocks : kept.values()) {
      blocks.values().forEach(addresses -> addresses.forEach(this::release));
    }
    kept.clear();
    keptBytes = 0;
  }

  synchronized void close() {
    sizes.keySet().forEach(gpu::free);
  }

  /** Returns a kept block that wastes at most a quarter, or 0. */
  private synchronized long reuse(StreamContext stream, long bytes) {
    NavigableMap<Long, Deque<Long>> blocks = blocksOf(stream);
    Map.Entry<Long, Deque<Long>> fit = blocks.ceilingEntry(bytes);
    if (fit == null || fit.getKey() > bytes + bytes / 4) {
      return 0;
    }
    if (fit.getValue().size() == 1) {
      blocks.remove(fit.getKey());
    }
    keptBytes -= fit.getKey();
    return fit.getValue().pop();
  }

  private NavigableMap<Long, Deque<Long>> blocksOf(StreamContext stream) {
    return kept.computeIfAbsent(stream, first -> new TreeMap<>());
  }

  private void release(long address) {
    sizes.remove(address);
    gpu.free(address);
  }
}
