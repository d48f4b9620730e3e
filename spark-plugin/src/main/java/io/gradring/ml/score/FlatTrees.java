package io.gradring.ml.score;

import io.gradring.ml.rows.input.HeapBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.tree.CategoricalSplit;
import org.apache.spark.ml.tree.ContinuousSplit;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import org.jspecify.annotations.Nullable;

/**
 * MLlib's trees in flat arrays. Many rows, or many trees of one row, go down a level together, so
 * that the processor overlaps their loads and has no branch to predict.
 */
public final class FlatTrees {
  /** What a model makes of its leaves. */
  public enum Output {
    /** The one leaf's weights of the classes. */
    COUNTS,
    /** The sum of the leaves' shares of the classes. */
    VOTES,
    /** The weighted sum of the predictions, after its negation. */
    MARGINS,
    SUM,
    MEAN;

    public boolean classifies() {
      return this != SUM && this != MEAN;
    }
  }

  /** A category that is not one of the split's goes to its larger side. */
  private record CategorySet(BitSet right, int categories, boolean othersGoRight) {
    static CategorySet of(CategoricalSplit split) {
      BitSet right = new BitSet();
      right.set(0, split.numCategories());
      double[] left = split.leftCategories();
      Arrays.stream(left).forEach(category -> right.clear((int) category));
      return new CategorySet(
          right, split.numCategories(), left.length <= split.numCategories() / 2);
    }

    boolean goesRight(double value) {
      int category = (int) value;
      return (category == value && category >= 0 && category < categories)
          ? right.get(category)
          : othersGoRight;
    }
  }

  /** A block's values stay in the first two caches. */
  private static final int BLOCK_VALUES = 1 << 13;

  private final Output output;
  private final int trees;
  private final int width;

  /** Each feature's place among those that any tree reads, or -1. */
  private final int[] columnOf;

  private final int[] features;

  /** By node. The roots come first. A leaf has NaN, and so sends its rows right, to itself. */
  private final int[] columns;

  private final double[] thresholds;
  private final int[] lefts;
  private final @Nullable CategorySet[] sets;
  private final double[] values;

  public FlatTrees(List<Node> roots, double[] weights, Output output, int featureCount) {
    this.output = output;
    this.trees = roots.size();
    width =
        switch (output) {
          case COUNTS, VOTES -> roots.get(0).impurityStats().stats().length;
          case MARGINS -> 2;
          case SUM, MEAN -> 1;
        };
    int count = roots.stream().mapToInt(root -> 1 + root.numDescendants()).sum();
    columnOf = new int[featureCount];
    Arrays.fill(columnOf, -1);
    columns = new int[count];
    thresholds = new double[count];
    lefts = new int[count];
    sets = new CategorySet[count];
    values = new double[Math.multiplyExact(count, width)];
    List<Integer> read = new ArrayList<>();
    for (int tree = 0, next = trees; tree < trees; tree++) {
      next = add(roots.get(tree), tree, next, weights[tree], read);
    }
    features = read.stream().mapToInt(Integer::intValue).toArray();
  }

  /** Empty unless it is one of MLlib's six models of trees. */
  public static Optional<Output> outputOf(Transformer model) {
    if (model instanceof DecisionTreeClassificationModel) {
      return Optional.of(Output.COUNTS);
    } else if (model instanceof RandomForestClassificationModel) {
      return Optional.of(Output.VOTES);
    } else if (model instanceof GBTClassificationModel) {
      return Optional.of(Output.MARGINS);
    } else if (model instanceof RandomForestRegressionModel) {
      return Optional.of(Output.MEAN);
    }
    return model instanceof DecisionTreeRegressionModel || model instanceof GBTRegressionModel
        ? Optional.of(Output.SUM)
        : Optional.empty();
  }

  /** Of a model that {@link #outputOf} knows. */
  public static FlatTrees of(PredictionModel<?, ?> model) {
    TreeEnsembleModel<?> ensemble = model instanceof TreeEnsembleModel<?> many ? many : null;
    DecisionTreeModel[] members =
        ensemble == null ? new DecisionTreeModel[] {(DecisionTreeModel) model} : ensemble.trees();
    return new FlatTrees(
        Arrays.stream(members).map(DecisionTreeModel::rootNode).toList(),
        ensemble == null ? new double[] {1} : ensemble.treeWeights(),
        outputOf(model).orElseThrow(),
        model.numFeatures());
  }

  /** The raw scores, row after row. */
  public double[] score(HeapBlock block) {
    int stride = Math.max(1, features.length);
    int together = Math.max(1, Math.min(block.rows(), BLOCK_VALUES / stride));
    double[] gathered = new double[together * stride];
    int[] nodes = new int[together];
    double[] scores = new double[block.rows() * width];
    for (int first = 0; first < block.rows(); first += together) {
      int rows = Math.min(together, block.rows() - first);
      if (block.isSparse()) {
        Arrays.fill(gathered, 0);
      }
      for (int row = 0; row < rows; row++) {
        gather(
            block.isSparse() ? block.indices() : null,
            block.values(),
            block.start(first + row),
            block.start(first + row + 1),
            gathered,
            row * stride);
      }
      for (int tree = 0; tree < trees; tree++) {
        Arrays.fill(nodes, tree);
        descend(nodes, rows, gathered, stride);
        for (int row = 0; row < rows; row++) {
          addLeaf(nodes[row], scores, (first + row) * width);
        }
      }
    }
    return finish(scores);
  }

  /** The raw scores of one row with so many entries. A dense one has no {@code indices}. */
  public double[] score(int @Nullable [] indices, double[] entries, int count) {
    double[] gathered = new double[Math.max(1, features.length)];
    gather(indices, entries, 0, count, gathered, 0);
    int[] nodes = new int[trees];
    Arrays.setAll(nodes, tree -> tree);
    descend(nodes, trees, gathered, 0);
    double[] scores = new double[width];
    for (int leaf : nodes) {
      addLeaf(leaf, scores, 0);
    }
    return finish(scores);
  }

  private void gather(
      int @Nullable [] indices, double[] entries, int from, int to, double[] into, int at) {
    for (int column = 0; indices == null && column < features.length; column++) {
      into[at + column] = entries[from + features[column]];
    }
    for (int entry = from; indices != null && entry < to; entry++) {
      if (columnOf[indices[entry]] >= 0) {
        into[at + columnOf[indices[entry]]] = entries[entry];
      }
    }
  }

  /** Takes each of the nodes down to a leaf. Their rows lie {@code stride} apart. */
  private void descend(int[] nodes, int count, double[] rows, int stride) {
    for (int moved = 1; moved != 0; ) {
      moved = 0;
      for (int i = 0; i < count; i++) {
        int node = nodes[i];
        double value = rows[i * stride + columns[node]];
        CategorySet set = sets[node];
        int right =
            set == null ? (value <= thresholds[node] ? 0 : 1) : (set.goesRight(value) ? 1 : 0);
        nodes[i] = lefts[node] + right;
        moved |= nodes[i] ^ node;
      }
    }
  }

  private void addLeaf(int leaf, double[] scores, int at) {
    for (int i = 0; i < width; i++) {
      scores[at + i] += values[leaf * width + i];
    }
  }

  private double[] finish(double[] scores) {
    for (int i = 0; output == Output.MEAN && i < scores.length; i++) {
      scores[i] /= trees;
    }
    return scores;
  }

  /** Stores a node and all below it, which take the places from {@code free} on. */
  private int add(Node node, int at, int free, double weight, List<Integer> read) {
    if (!(node instanceof InternalNode inner)) {
      thresholds[at] = Double.NaN;
      lefts[at] = at - 1;
      System.arraycopy(valuesOf(node, weight), 0, values, at * width, width);
      return free;
    }
    int feature = inner.split().featureIndex();
    if (columnOf[feature] < 0) {
      columnOf[feature] = read.size();
      read.add(feature);
    }
    columns[at] = columnOf[feature];
    lefts[at] = free;
    if (inner.split() instanceof CategoricalSplit categorical) {
      sets[at] = CategorySet.of(categorical);
    } else {
      thresholds[at] = ((ContinuousSplit) inner.split()).threshold();
    }
    int next = add(inner.leftChild(), free, free + 2, weight, read);
    return add(inner.rightChild(), free + 1, next, weight, read);
  }

  private double[] valuesOf(Node leaf, double weight) {
    double weighted = weight * leaf.prediction();
    return switch (output) {
      case COUNTS -> leaf.impurityStats().stats();
      case VOTES -> shares(leaf.impurityStats().stats());
      case MARGINS -> new double[] {-weighted, weighted};
      case SUM -> new double[] {weighted};
      case MEAN -> new double[] {leaf.prediction()};
    };
  }

  private static double[] shares(double[] counts) {
    double total = 0;
    for (double count : counts) {
      total += count;
    }
    double[] shares = new double[counts.length];
    for (int label = 0; total != 0 && label < shares.length; label++) {
      shares[label] = counts[label] / total;
    }
    return shares;
  }
}
