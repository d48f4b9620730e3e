package io.gradring.ml.rows;

import io.gradring.memory.DeviceTensor;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Where a chunk is kept: in {@code memory}, or without that as an entry of the overflow store. */
record StoredChunk(
    DeviceChunk.Shape shape, int group, @Nullable DeviceTensor memory, int overflowIndex) {
  StoredChunk in(DeviceTensor other) {
    return new StoredChunk(shape, group, other, 0);
  }

  int rows() {
    return shape.rows();
  }

  boolean isResident() {
    return memory != null;
  }

  boolean isSparse() {
    return shape.sparse() != null;
  }

  /** Only a resident chunk has a view. */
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
