package io.gradring.ml.family.tree;

import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.Map;

/**
 * All that decides the bins of some rows. Fits for which it is equal share them.
 *
 * @param column names the features in errors
 * @param categories how many each categorical feature has
 * @param weighted whether the rows have a column of weights
 */
record BinSettings(
    String column, Map<Integer, Integer> categories, int maxBins, long seed, boolean weighted)
    implements Serializable {
  private static final int MIN_SAMPLE = 10_000;

  /** The categories of each feature, or 0. */
  int[] arities(int features, long rows) throws BadInputException {
    int[] arities = new int[features];
    for (Map.Entry<Integer, Integer> feature : categories.entrySet()) {
      if (feature.getKey() >= features) {
        throw new BadInputException(
            "the column '%s' has vectors of size %d, but its metadata describes feature %d"
                .formatted(column, features, feature.getKey()));
      } else if (feature.getValue() > binsFor(rows)) {
        throw new BadInputException(
            "feature %d of the column '%s' has %d categories, and there are only %d %s"
                .formatted(
                    feature.getKey(),
                    column,
                    feature.getValue(),
                    binsFor(rows),
                    rows < feature.getValue()
                        ? "rows. Leave that feature out, or add rows"
                        : "bins. Raise maxBins to that number, or leave the feature out"));
      }
      arities[feature.getKey()] = feature.getValue();
    }
    return arities;
  }

  int binsFor(long rows) {
    return (int) Math.min(maxBins, rows);
  }

  /** The share of the rows that the thresholds are taken from. */
  double sampleFraction(long rows) {
    // The square overflows in MLlib too.
    int wanted = Math.max(binsFor(rows) * binsFor(rows), MIN_SAMPLE);
    return wanted < rows ? (double) wanted / (double) rows : 1;
  }
}
