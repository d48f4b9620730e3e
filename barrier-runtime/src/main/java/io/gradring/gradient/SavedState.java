package io.gradring.gradient;

import io.gradring.Tensor;
import java.util.Map;
import java.util.TreeMap;

/** What a synchroniser keeps in a checkpoint. The names are part of the stored format. */
final class SavedState {
  final Map<String, String> description = new TreeMap<>();
  final Map<String, Tensor> shared = new TreeMap<>();
  final Map<String, Tensor> perRank = new TreeMap<>();
  final Runnable beforeSave;
  final Runnable afterRestore;

  SavedState(Runnable beforeSave, Runnable afterRestore) {
    this.beforeSave = beforeSave;
    this.afterRestore = afterRestore;
  }
}
