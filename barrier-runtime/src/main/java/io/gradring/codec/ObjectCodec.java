package io.gradring.codec;

import org.jspecify.annotations.Nullable;

/** Turns the user's objects into bytes and back. */
public interface ObjectCodec {
  int MAX_BYTES = 64 << 20;

  byte[] encode(@Nullable Object value);

  @Nullable Object decode(byte[] bytes);
}
