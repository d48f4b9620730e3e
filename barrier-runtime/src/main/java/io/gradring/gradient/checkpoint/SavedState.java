package io.gradring.gradient.checkpoint;

import io.gradring.Tensor;
import java.util.Map;
import java.util.TreeMap;

/** What a {@code GradientSync} keeps in a checkpoint. The names are part of the stored format. */
public final class SavedState {
  public final Map<String, String> description = new TreeMap<>();
  public final Map<String, Tensor> shared = new TreeMap<>();
  public final Map<String, Tensor> perRank = new TreeMap<>();
  public final Runnable beforeSave;
  public final Runnable afterRestore;

  public SavedState(Runnable beforeSave, Runnable afterRestore) {
    this.beforeSave = beforeSave;
    this.afterRestore = afterRestore;
  }
}
