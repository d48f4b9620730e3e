package io.gradring.ml.feature.stage;

import org.jspecify.annotations.Nullable;
import java.io.Serializable;

/** A fitted stage's function of one column, on values as Spark's rows hold them. */
public interface ColumnFunction extends Serializable {
  /** Returns null to leave the value to MLlib's own function, as for any that is an error. */
  @Nullable Object apply(@Nullable Object value);
}
