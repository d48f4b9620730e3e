package io.gradring.ml.tuning;

import java.util.Arrays;
import org.apache.spark.ml.Model;
import org.jspecify.annotations.Nullable;

/**
 * What a search found.
 *
 * @param metrics by fold and setting
 * @param subModels by fold and setting, or with no folds if they were not kept
 * @param bestModel fitted to all rows, if the search was to do that
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record SearchResult(
    double[][] metrics, Model<?>[][] subModels, @Nullable Model<?> bestModel) {
  public double[] meanMetrics() {
    return means(metrics);
  }

  public int best(boolean largerIsBetter) {
    return best(metrics, largerIsBetter);
  }

  /** Python reads a text in one call, and an array in one for each element. */
  public String metricsAsJson() {
    return Arrays.deepToString(metrics);
  }

  static SearchResult empty(int folds, int settings, boolean keepsModels) {
    return new SearchResult(
        new double[folds][settings], new Model<?>[keepsModels ? folds : 0][settings], null);
  }

  SearchResult with(Model<?> best) {
    return new SearchResult(metrics, subModels, best);
  }

  /** The first of the best settings. */
  static int best(double[][] metrics, boolean largerIsBetter) {
    double[] means = means(metrics);
    int best = 0;
    for (int setting = 1; setting < means.length; setting++) {
      int order = Double.compare(means[setting], means[best]);
      best = (largerIsBetter ? order > 0 : order < 0) ? setting : best;
    }
    return best;
  }

  private static double[] means(double[][] metrics) {
    double[] means = new double[metrics[0].length];
    Arrays.setAll(
        means,
        setting ->
            Arrays.stream(metrics).mapToDouble(fold -> fold[setting]).reduce(0, Double::sum)
                / metrics.length);
    return means;
  }
}
