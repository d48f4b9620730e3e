package io.gradring.ml.param;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Spark's constructors ask a stage for its uid, and Java cannot set a field before they run. So the
 * uid waits here, on the constructing thread.
 */
public final class EarlyUid {
  private static final ThreadLocal<String> ANNOUNCED = new ThreadLocal<>();

  public final String value;

  private EarlyUid(String value) {
    this.value = value;
  }

  /** Call it in the arguments of {@code this(...)}. */
  public static EarlyUid announce(String uid) {
    ANNOUNCED.set(uid);
    return new EarlyUid(uid);
  }

  public static String or(@Nullable String assigned) {
    return assigned != null ? assigned : Objects.requireNonNull(ANNOUNCED.get());
  }
}
