package io.gradring.ml.family.tree;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;

/** MLlib's gradient boosting. The first tree is fitted to the labels, and has the weight 1. */
record Boosting(TreeLoss loss, int rounds, double stepSize, double validationTol)
    implements Serializable {
  /** The validation loss below which the tolerance is no longer relative. */
  private static final double SMALL_LOSS = 0.01;

  /** Whether the models of both are the first trees of the longer one's. */
  boolean differsOnlyInLength(Boosting other) {
    return equals(new Boosting(other.loss, rounds, other.stepSize, other.validationTol));
  }

  /** This is a collective call. */
  List<Tree> run(FitContext context, TreeGrower grower, BinnedRows rows, TreeSettings settings)
      throws BadInputException {
    FitRecorder recorder = context.recorder();
    double validationWeight = context.validation().map(set -> set.summary().weight()).orElse(0.0);
    if (context.validation().isPresent() && validationWeight == 0) {
      throw new BadInputException("validationIndicatorCol leaves no rows to validate on");
    }
    List<Tree> trees = new ArrayList<>();
    RowStates.Totals totals = grower.states.targetLabels();
    double bestLoss = Double.POSITIVE_INFINITY;
    for (int round = 0; round < rounds; round++) {
      if (round == 0 || (settings.drawsRows() && !grower.log.has(round + 1))) {
        grower.states.drawBags(settings.seed() + round);
      }
      double centre = round == 0 ? rows.labelCentre : 0;
      GrowingTree tree =
          grower.grow(settings.seed() + round, totals.squaredTargets(), centre, step -> {}).get(0);
      totals = grower.states.boost(tree, weightOf(round), loss);
      double validated = totals.validationLoss() / validationWeight;
      boolean stops =
          validationWeight > 0
              && bestLoss - validated < validationTol * Math.max(validated, SMALL_LOSS);
      if (!grower.log.has(round + 1)) {
        recorder.countPass();
        recorder.record(round + 1, totals.loss() / rows.weight);
        grower.log.endStep(round + 1, stops || round + 1 == rounds);
      }
      if (stops) {
        break;
      }
      trees.add(tree.finish());
      bestLoss = validated;
    }
    return trees;
  }

  double weightOf(int round) {
    return round == 0 ? 1 : stepSize;
  }
}
