package io.gradring.ml.family.tree;

import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.tree.CategoricalSplit;
import org.apache.spark.ml.tree.ContinuousSplit;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.LeafNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.Split;
import org.apache.spark.mllib.tree.impurity.ImpurityCalculator;

/**
 * A grown tree, as it goes to the driver. Node 0 is the root, and a right child follows its
 * sibling.
 *
 * @param lefts each node's left child, or 0 for a leaf
 * @param cuts a split's threshold, or for a categorical one its index in {@code categories}
 * @param statistics node after node; see {@link Impurity}
 * @param categories for each such split its number of categories, and then the left ones
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Tree(
    int[] lefts,
    int[] features,
    double[] cuts,
    double[] gains,
    double[] impurities,
    double[] statistics,
    int[][] categories)
    implements Serializable {
  /** A categorical split's feature is stored as its complement. */
  static int categorical(int feature) {
    return ~feature;
  }

  /** MLlib's nodes, in which two leaves with the same prediction are one. */
  Node toMllib(Impurity impurity) {
    return node(0, impurity);
  }

  private Node node(int index, Impurity impurity) {
    int stats = statistics.length / lefts.length;
    int end = (index + 1) * stats - 1;
    ImpurityCalculator calculator =
        impurity.calculator(
            Arrays.copyOfRange(statistics, index * stats, end), (long) statistics[end]);
    double prediction = impurity.prediction(Arrays.copyOfRange(statistics, index * stats, end + 1));
    if (lefts[index] == 0) {
      return new LeafNode(prediction, impurities[index], calculator);
    }
    Node left = node(lefts[index], impurity);
    Node right = node(lefts[index] + 1, impurity);
    return left instanceof LeafNode
            && right instanceof LeafNode
            && left.prediction() == right.prediction()
        ? new LeafNode(left.prediction(), impurities[index], calculator)
        : new InternalNode(
            prediction, impurities[index], gains[index], left, right, split(index), calculator);
  }

  private Split split(int index) {
    if (features[index] >= 0) {
      return new ContinuousSplit(features[index], cuts[index]);
    }
    int[] own = categories[(int) cuts[index]];
    return new CategoricalSplit(
        categorical(features[index]),
        Arrays.stream(own, 1, own.length).asDoubleStream().toArray(),
        own[0]);
  }
}
