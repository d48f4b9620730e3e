package io.gradring.memory;

import io.gradring.DataType;
import org.jspecify.annotations.Nullable;

/** Working memory that grows to the most asked of it. It keeps nothing from one use to the next. */
public final class ScratchTensor implements AutoCloseable {
  private final TensorAllocator tensors;
  private @Nullable DeviceTensor memory;

  public ScratchTensor(TensorAllocator tensors) {
    this.tensors = tensors;
  }

  public DeviceTensor of(DataType type, long count) {
    long bytes = count * type.bytes();
    if (memory == null || memory.isClosed() || memory.count() < bytes) {
      close();
      // The margin keeps slowly growing needs from allocating every time.
      memory = tensors.allocate(DataType.UINT8, bytes + bytes / 8);
    }
    return memory.as(type, count);
  }

  @Override
  public void close() {
    if (memory != null) {
      memory.close();
      memory = null;
    }
  }
}
