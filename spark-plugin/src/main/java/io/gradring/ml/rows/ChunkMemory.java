package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import java.util.ArrayList;
import java.util.List;

/**
 * Allocates resident chunks. On the host, a chunk is smaller than a huge page, and its small pages
 * take longer to fault in than to fill. So there the chunks of a large input share slabs.
 */
final class ChunkMemory implements AutoCloseable {
  private static final long MAX_SLAB_BYTES = 32 << 20;

  /** A slab holds at least so many chunks, and adds at most this fraction to the memory. */
  private static final int PARTS = 8;

  private static final int ALIGNMENT = 64;

  private final InternalCommunicator communicator;
  private final boolean onHost;
  private final List<DeviceTensor> slabs = new ArrayList<>();
  private long allocated;

  /** What is left of the last slab. */
  private long free;

  ChunkMemory(InternalCommunicator communicator) {
    this.communicator = communicator;
    this.onHost = communicator.memoryLimits().onHost();
  }

  /** Later chunks may take {@code room} bytes. A slab is freed only when this is closed. */
  DeviceTensor allocate(long bytes, long room) {
    long aligned = (bytes + ALIGNMENT - 1) & -ALIGNMENT;
    allocated += aligned;
    if (aligned > free) {
      long slab = Math.min(MAX_SLAB_BYTES, Math.min(allocated / PARTS, room));
      if (!onHost || slab < PARTS * aligned) {
        return communicator.privateTensor(DataType.UINT8, bytes);
      }
      slabs.add(communicator.privateTensor(DataType.UINT8, slab));
      free = slab;
    }
    DeviceTensor last = slabs.get(slabs.size() - 1);
    DeviceTensor chunk = last.slice(last.count() - free, bytes);
    free -= aligned;
    return chunk;
  }

  @Override
  public void close() {
    slabs.forEach(DeviceTensor::close);
  }
}
