package io.gradring.spark;

import io.gradring.core.Progress;
import java.util.function.Consumer;

/** Internal. What Gradring's own commands and estimators add to a run. */
public final class Hooks {
  private Hooks() {}

  /** The listener runs on a thread of Spark's RPC, and must not block. */
  public static <T> Gradring<T> onProgress(Gradring<T> run, Consumer<Progress> listener) {
    run.listener = listener;
    return run;
  }
}
