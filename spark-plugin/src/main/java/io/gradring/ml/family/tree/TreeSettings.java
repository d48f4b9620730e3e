package io.gradring.ml.family.tree;

import java.io.Serializable;
import org.apache.commons.lang3.math.NumberUtils;

/** How the trees of one fit grow. Each component is MLlib's parameter of that name, or like it. */
record TreeSettings(
    Impurity impurity,
    int maxDepth,
    int minInstancesPerNode,
    double minWeightFractionPerNode,
    double minInfoGain,
    int maxMemoryInMb,
    String featureSubsetStrategy,
    int treesAtOnce,
    boolean bootstrap,
    double subsamplingRate,
    long seed)
    implements Serializable {
  int featuresPerNode(int features) {
    String automatic = impurity == Impurity.VARIANCE ? "onethird" : "sqrt";
    String strategy =
        featureSubsetStrategy.equals("auto")
            ? treesAtOnce == 1 ? "all" : automatic
            : featureSubsetStrategy;
    return switch (strategy) {
      case "all" -> features;
      case "sqrt" -> (int) Math.ceil(Math.sqrt(features));
      case "log2" -> Math.max(1, (int) Math.ceil(Math.log(features) / Math.log(2)));
      case "onethird" -> (int) Math.ceil(features / 3.0);
      default ->
          NumberUtils.toInt(strategy) > 0
              ? Math.min(NumberUtils.toInt(strategy), features)
              : (int) Math.ceil(Double.parseDouble(strategy) * features);
    };
  }

  /** Whether a tree's sample is other than all rows. */
  boolean drawsRows() {
    return bootstrap || subsamplingRate < 1;
  }
}
