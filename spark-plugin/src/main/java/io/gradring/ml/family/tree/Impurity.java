package io.gradring.ml.family.tree;

import org.apache.spark.mllib.tree.impurity.EntropyCalculator;
import org.apache.spark.mllib.tree.impurity.GiniCalculator;
import org.apache.spark.mllib.tree.impurity.ImpurityCalculator;
import org.apache.spark.mllib.tree.impurity.VarianceCalculator;

/**
 * MLlib's measures of a node, with its arithmetic, so that ties fall alike. A node's statistics are
 * each class's weight or, for the variance, its weight, sum and sum of squares. Its number of rows
 * follows them.
 */
public enum Impurity {
  GINI,
  ENTROPY,
  VARIANCE;

  static final int WEIGHT = 0;
  static final int SUM = 1;
  static final int SQUARES = 2;
  static final int MOMENTS = 3;

  private static final double LOG_2 = Math.log(2);

  double weightOf(double[] stats) {
    double weight = stats[0];
    for (int label = 1; this != VARIANCE && label < stats.length - 1; label++) {
      weight += stats[label];
    }
    return weight;
  }

  double of(double[] stats) {
    return of(stats, weightOf(stats));
  }

  double of(double[] stats, double weight) {
    if (weight == 0) {
      return 0;
    } else if (this == VARIANCE) {
      return (stats[SQUARES] - stats[SUM] * stats[SUM] / weight) / weight;
    }
    double impurity = this == GINI ? 1 : 0;
    for (int label = 0; label < stats.length - 1; label++) {
      double share = stats[label] / weight;
      if (share != 0) {
        impurity -= share * (this == GINI ? share : Math.log(share) / LOG_2);
      }
    }
    return impurity;
  }

  /** The mean, or the first of the heaviest classes. */
  double prediction(double[] stats) {
    if (this == VARIANCE) {
      return stats[WEIGHT] == 0 ? 0 : stats[SUM] / stats[WEIGHT];
    }
    int best = 0;
    for (int label = 1; label < stats.length - 1; label++) {
      best = stats[label] > stats[best] ? label : best;
    }
    return best;
  }

  ImpurityCalculator calculator(double[] stats, long rows) {
    return switch (this) {
      case GINI -> new GiniCalculator(stats, rows);
      case ENTROPY -> new EntropyCalculator(stats, rows);
      case VARIANCE -> new VarianceCalculator(stats, rows);
    };
  }
}
