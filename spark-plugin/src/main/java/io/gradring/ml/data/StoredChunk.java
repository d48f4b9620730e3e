package io.gradring.ml.data;

import io.gradring.memory.DeviceTensor;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Where a chunk is kept: in {@code memory}, or without that at {@code start} in the spill file. */
record StoredChunk(DeviceChunk.Shape shape, @Nullable DeviceTensor memory, long start) {
  int rows() {
    return shape.rows();
  }

  boolean isInMemory() {
    return memory != null;
  }

  boolean isSparse() {
    return shape.sparse() != null;
  }

  /** Of a chunk that is in memory. */
  DeviceChunk view(int columns) {
    DeviceTensor bytes = Objects.requireNonNull(memory);
    return shape.view(bytes, shape.realsIn(bytes), columns);
  }

  void free() {
    if (memory != null) {
      memory.close();
    }
  }
}
