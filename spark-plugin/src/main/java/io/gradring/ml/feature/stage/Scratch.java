package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.VectorBuffer;

/** A thread's buffers for a {@link ColumnFunction}, which several threads may call. */
record Scratch(VectorBuffer input, VectorBuffer output) {
  private static final ThreadLocal<Scratch> OWN =
      ThreadLocal.withInitial(() -> new Scratch(new VectorBuffer(), new VectorBuffer()));

  static Scratch get() {
    return OWN.get();
  }
}
