package io.gradring.ml.family.tree;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.tree.Node;

/**
 * The trees of one fit.
 *
 * @param classes 0 where the trees are regressions, as boosting's always are
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Ensemble(Tree[] trees, double[] weights, Impurity impurity, int features, int classes)
    implements Serializable {
  List<Node> roots() {
    return Arrays.stream(trees).map(tree -> tree.toMllib(impurity)).toList();
  }

  /** The model that boosting had after so many rounds. */
  Ensemble first(int rounds) {
    int kept = Math.min(rounds, trees.length);
    return new Ensemble(
        Arrays.copyOf(trees, kept), Arrays.copyOf(weights, kept), impurity, features, classes);
  }
}
