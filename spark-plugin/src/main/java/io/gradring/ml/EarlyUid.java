package io.gradring.ml;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Spark's constructors ask a stage for its uid, and Java cannot set a field before they run. So the
 * uid waits here, on the constructing thread.
 */
final class EarlyUid {
  private static final ThreadLocal<String> ANNOUNCED = new ThreadLocal<>();

  final String value;

  private EarlyUid(String value) {
    this.value = value;
  }

  /** Call it in the arguments of {@code this(...)}. */
  static EarlyUid announce(String uid) {
    ANNOUNCED.set(uid);
    return new EarlyUid(uid);
  }

  static String or(@Nullable String assigned) {
    return assigned != null ? assigned : Objects.requireNonNull(ANNOUNCED.get());
  }
}
