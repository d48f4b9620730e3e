package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import org.jspecify.annotations.Nullable;

/** Working memory that grows to the most asked of it. It keeps nothing from one use to the next. */
public final class Spare implements AutoCloseable {
  private final Communicator communicator;
  private @Nullable Tensor memory;

  public Spare(Communicator communicator) {
    this.communicator = communicator;
  }

  public Tensor of(DataType type, long count) {
    long bytes = count * type.bytes();
    if (memory == null || memory.count() < bytes) {
      close();
      // The margin keeps slowly growing needs from allocating every time.
      memory = communicator.tensor(DataType.UINT8, bytes + bytes / 8);
    }
    return ((TensorView) memory).as(type, count);
  }

  @Override
  public void close() {
    if (memory != null) {
      memory.close();
      memory = null;
    }
  }
}
