package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;

/** Compares models of trees node for node. */
public final class SameTrees {
  private SameTrees() {}

  /** With a tolerance of 0, all bits must agree. */
  public static void assertSame(Object actual, Object expected, double tolerance) {
    assertThat(actual).isExactlyInstanceOf(expected.getClass());
    if (expected instanceof TreeEnsembleModel<?> theirs) {
      TreeEnsembleModel<?> ours = (TreeEnsembleModel<?>) actual;
      assertThat(ours.treeWeights()).isEqualTo(theirs.treeWeights());
      for (int tree = 0; tree < theirs.trees().length; tree++) {
        compare(
            ours.trees()[tree].rootNode(), theirs.trees()[tree].rootNode(), tolerance, tree + " ");
      }
    } else {
      compare(
          ((DecisionTreeModel) actual).rootNode(),
          ((DecisionTreeModel) expected).rootNode(),
          tolerance,
          "");
    }
  }

  private static void compare(Node ours, Node theirs, double tolerance, String path) {
    assertThat(ours).as("node %s", path).isExactlyInstanceOf(theirs.getClass());
    double[] expected = numbers(theirs);
    double[] actual = numbers(ours);
    for (int i = 0; i < expected.length; i++) {
      assertThat(actual[i])
          .as("number %d of node %s", i, path)
          .isCloseTo(expected[i], within(tolerance * (1 + Math.abs(expected[i]))));
    }
    if (theirs instanceof InternalNode inner) {
      InternalNode own = (InternalNode) ours;
      assertThat(own.split()).as("node %s: %s, not %s", path, own, inner).isEqualTo(inner.split());
      compare(own.leftChild(), inner.leftChild(), tolerance, path + "L");
      compare(own.rightChild(), inner.rightChild(), tolerance, path + "R");
    }
  }

  private static double[] numbers(Node node) {
    return ArrayUtils.addAll(
        node.impurityStats().stats(),
        (double) node.impurityStats().rawCount(),
        node.prediction(),
        node.impurity(),
        node instanceof InternalNode inner ? inner.gain() : 0);
  }
}
