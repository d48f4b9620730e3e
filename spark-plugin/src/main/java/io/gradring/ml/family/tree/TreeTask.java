package io.gradring.ml.family.tree;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SharedPasses;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.TaskGroup;
import io.gradring.ml.run.task.Workload;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Grows a tree, a forest, or with {@code boosting} a sequence of trees.
 *
 * @param knownClasses those of the label's metadata, or 0
 * @param thresholds how many the estimator has, which must be 0 or the number of classes
 */
record TreeTask(
    BinSettings bins,
    TreeSettings settings,
    @Nullable Boosting boosting,
    InputSpec.Labels labels,
    int knownClasses,
    int thresholds)
    implements SharedPasses<Ensemble> {
  /** About how many of a level's nodes a step is taken to have, in each tree. */
  private static final int USUAL_NODES = 8;

  /** An update of a bin takes about as long as so many reads. */
  private static final int OPERATIONS_OF_UPDATE = 2;

  /** The heap for a feature: its thresholds, and its entries in several tables. */
  private static final int FEATURE_BYTES = 100;

  @Override
  public RowForm rowForm() {
    return new RowForm(labels, 0, DataType.FLOAT64, true, false, true);
  }

  @Override
  public Workload workload(InputSize input) {
    int features = Math.max(1, input.columns());
    double share = (double) settings.treesAtOnce() * settings.featuresPerNode(features) / features;
    double entries = (double) input.bytes() / Double.BYTES;
    return new Workload(
        OPERATIONS_OF_UPDATE * entries * Math.max(1, share),
        USUAL_NODES * share * Math.min(entries, (double) features * bins.maxBins()),
        0);
  }

  /** The trees themselves are checked as they grow. */
  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return new ModelSize(columns + " features", 0, (long) FEATURE_BYTES * columns);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {}

  @Override
  public Ensemble run(FitContext context) throws BadInputException, IOException {
    return new TreeGroup(List.of(this), new RowSet(context.rows(), context.summary()))
        .run(0, List.of(context))
        .get(0);
  }

  @Override
  public TaskGroup<Ensemble> group(
      InternalCommunicator communicator,
      List<FitTask<Ensemble>> tasks,
      RowSet rows,
      boolean checkpointed) {
    return new TreeGroup(tasks.stream().map(TreeTask.class::cast).toList(), rows);
  }

  @Override
  public boolean sharesRowsWith(FitTask<?> other) {
    return SharedPasses.super.sharesRowsWith(other)
        && signsLabels() == ((TreeTask) other).signsLabels();
  }

  @Override
  public String stepName() {
    return boosting == null ? "level" : "round";
  }

  boolean signsLabels() {
    return boosting != null && boosting.loss() == TreeLoss.LOGISTIC;
  }

  /** Whether this one's model is the first trees of the other's. */
  boolean isPrefixOf(TreeTask other) {
    return boosting != null
        && other.boosting != null
        && boosting.differsOnlyInLength(other.boosting)
        && boosting.rounds() <= other.boosting.rounds()
        && settings.equals(other.settings)
        && bins.equals(other.bins);
  }

  int rounds() {
    return boosting == null ? settings.treesAtOnce() : boosting.rounds();
  }

  /** This is a collective call. */
  Ensemble grow(FitContext context, Pages.Room room, BinnedRows rows)
      throws BadInputException, IOException {
    int classes = settings.impurity() == Impurity.VARIANCE ? 0 : classes(context.summary());
    try (TreeGrower grower =
        new TreeGrower(context, room, rows, settings, classes, boosting != null)) {
      List<Tree> trees =
          boosting == null ? grower.growForest() : boosting.run(context, grower, rows, settings);
      double[] weights = new double[trees.size()];
      Arrays.setAll(weights, round -> boosting == null ? 1 : boosting.weightOf(round));
      return new Ensemble(
          trees.toArray(Tree[]::new),
          weights,
          settings.impurity(),
          context.summary().columns(),
          classes);
    }
  }

  private int classes(DataSummary summary) throws BadInputException {
    int classes = Math.max(knownClasses, summary.classWeights().length);
    if (thresholds > 0 && thresholds != classes) {
      throw new BadInputException(TreePlans.wrongThresholds(thresholds, classes));
    }
    return classes;
  }
}
