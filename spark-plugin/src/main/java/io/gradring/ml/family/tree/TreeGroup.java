package io.gradring.ml.family.tree;

import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.TaskGroup;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Trees of several settings on the same rows. They share their bins where those are the same, and
 * boosting grows only the longest of the models that differ in nothing else.
 */
record TreeGroup(List<TreeTask> tasks, RowSet rows) implements TaskGroup<Ensemble> {
  @Override
  public int maxBatch() {
    return tasks.size();
  }

  @Override
  public List<Ensemble> run(int first, List<FitContext> contexts)
      throws BadInputException, IOException {
    FitContext any = contexts.get(0);
    Pages.Room room = any.rows().newPageRoom(any.communicator());
    int trees = tasks.stream().mapToInt(task -> task.settings().treesAtOnce()).max().orElse(1);
    Map<Integer, Ensemble> models = new TreeMap<>();
    for (BinSettings bins : tasks.stream().map(TreeTask::bins).distinct().toList()) {
      try (BinnedRows binned = new BinnedRows(any, room, bins, tasks.get(0).signsLabels(), trees)) {
        for (int index : longestFirst(bins)) {
          TreeTask task = tasks.get(index);
          Optional<Integer> longer =
              models.keySet().stream().filter(done -> task.isPrefixOf(tasks.get(done))).findFirst();
          models.put(
              index,
              longer.isPresent()
                  ? Objects.requireNonNull(models.get(longer.get())).first(task.rounds())
                  : task.grow(contexts.get(index), room, binned));
        }
      }
    }
    return List.copyOf(models.values());
  }

  @Override
  public void close() {}

  private List<Integer> longestFirst(BinSettings bins) {
    return IntStream.range(0, tasks.size())
        .filter(index -> tasks.get(index).bins().equals(bins))
        .boxed()
        .sorted(Comparator.comparingInt(index -> -tasks.get(index).rounds()))
        .toList();
  }
}
