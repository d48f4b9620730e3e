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

  /** Some rows' values of the features that the trees read, in the forms that the nodes test. */
  private final class Gathered {
    final long[] keys;

    /** The largest int for a value that is no category. */
    final int[] categories;

    Gathered(int count) {
      keys = new long[count];
      categories = new int[count];
    }

    /** Sparse rows need zeros in their place. */
    void put(int @Nullable [] indices, double[] entries, int from, int to, int at) {
      for (int column = 0; indices == null && column < features.length; column++) {
        put(at + column, entries[from + features[column]]);
      }
      for (int entry = from; indices != null && entry < to; entry++) {
        if (columnOf[indices[entry]] >= 0) {
          put(at + columnOf[indices[entry]], entries[entry]);
        }
      }
    }

    private void put(int at, double value) {
      keys[at] = keyOf(value);
      if (setBits > 1) {
        categories[at] = (int) value == value && value >= 0 ? (int) value : Integer.MAX_VALUE;
      }
    }
  }

  /**
   * A node is its threshold's key; its column and left child; and its set's first bit and number of
   * categories. A row goes right if it is above the one or in the other.
   */
  private static final int NODE_LONGS = 3;

  /** A block's values stay in the first two caches. */
  private static final int BLOCK_VALUES = 1 << 13;

  private final Output output;
  private final int trees;
  private final int width;

  /** Each feature's place among those that any tree reads, or -1. */
  private final int[] columnOf;

  private final int[] features;

  /** The roots come first. A leaf is its own left child. */
  private final long[] nodes;

  /** A bit for each category that goes right, and one for all other values. Bit 0 is clear. */
  private final long[] sets;

  private int setBits = 1;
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
    nodes = new long[Math.multiplyExact(count, NODE_LONGS)];
    values = new double[Math.multiplyExact(count, width)];
    List<Integer> read = new ArrayList<>();
    BitSet right = new BitSet();
    for (int tree = 0, next = trees; tree < trees; tree++) {
      next = add(roots.get(tree), tree, next, weights[tree], read, right);
    }
    sets = Arrays.copyOf(right.toLongArray(), setBits / Long.SIZE + 1);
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
    Gathered gathered = new Gathered(together * stride);
    int[] reached = new int[together];
    double[] scores = new double[block.rows() * width];
    for (int first = 0; first < block.rows(); first += together) {
      int rows = Math.min(together, block.rows() - first);
      if (block.isSparse()) {
        Arrays.fill(gathered.keys, 0);
        Arrays.fill(gathered.categories, 0);
      }
      for (int row = 0; row < rows; row++) {
        gathered.put(
            block.isSparse() ? block.indices() : null,
            block.values(),
            block.start(first + row),
            block.start(first + row + 1),
            row * stride);
      }
      for (int tree = 0; tree < trees; tree++) {
        Arrays.fill(reached, tree);
        descend(reached, rows, gathered, stride);
        for (int row = 0; row < rows; row++) {
          addLeaf(reached[row], scores, (first + row) * width);
        }
      }
    }
    return finish(scores);
  }

  /** The raw scores of one row with so many entries. A dense one has no {@code indices}. */
  public double[] score(int @Nullable [] indices, double[] entries, int count) {
    Gathered gathered = new Gathered(Math.max(1, features.length));
    gathered.put(indices, entries, 0, count, 0);
    int[] reached = new int[trees];
    Arrays.setAll(reached, tree -> tree);
    descend(reached, trees, gathered, 0);
    double[] scores = new double[width];
    for (int leaf : reached) {
      addLeaf(leaf, scores, 0);
    }
    return finish(scores);
  }

  /** Keys compare as their values do. NaN has the largest, and both zeros have 0. */
  private static long keyOf(double value) {
    long bits = Double.doubleToLongBits(value + 0.0);
    return bits ^ ((bits >> 63) >>> 1);
  }

  /** Takes each of the nodes down to a leaf. Their rows lie {@code stride} apart. */
  private void descend(int[] reached, int count, Gathered rows, int stride) {
    boolean hasSets = setBits > 1;
    for (int moved = 1; moved != 0; ) {
      moved = 0;
      for (int i = 0; i < count; i++) {
        int node = reached[i];
        long threshold = nodes[NODE_LONGS * node];
        long links = nodes[NODE_LONGS * node + 1];
        int at = i * stride + (int) (links >> Integer.SIZE);
        long key = rows.keys[at];
        // The sign of half the difference, which cannot overflow.
        int right = (int) ((((threshold ^ key) >> 1) - (~threshold & key)) >>> 63);
        if (hasSets) {
          long set = nodes[NODE_LONGS * node + 2];
          int bit = (int) (set >> Integer.SIZE) + Math.min(rows.categories[at], (int) set);
          right |= (int) (sets[bit >> 6] >>> bit) & 1;
        }
        reached[i] = (int) links + right;
        moved |= reached[i] ^ node;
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
  private int add(Node node, int at, int free, double weight, List<Integer> read, BitSet right) {
    nodes[NODE_LONGS * at] = Long.MAX_VALUE;
    if (!(node instanceof InternalNode inner)) {
      nodes[NODE_LONGS * at + 1] = at;
      System.arraycopy(valuesOf(node, weight), 0, values, at * width, width);
      return free;
    }
    int feature = inner.split().featureIndex();
    if (columnOf[feature] < 0) {
      columnOf[feature] = read.size();
      read.add(feature);
    }
    nodes[NODE_LONGS * at + 1] = (long) columnOf[feature] << Integer.SIZE | free;
    if (inner.split() instanceof CategoricalSplit categorical) {
      nodes[NODE_LONGS * at + 2] = addSet(categorical, right);
    } else {
      nodes[NODE_LONGS * at] = keyOf(((ContinuousSplit) inner.split()).threshold());
    }
    int next = add(inner.leftChild(), free, free + 2, weight, read, right);
    return add(inner.rightChild(), free + 1, next, weight, read, right);
  }

  private long addSet(CategoricalSplit split, BitSet right) {
    int first = setBits;
    int count = split.numCategories();
    setBits = Math.addExact(first, count + 1);
    double[] left = split.leftCategories();
    // A value that is none of the categories goes to the side that has more.
    right.set(first, left.length <= count / 2 ? setBits : setBits - 1);
    Arrays.stream(left).forEach(category -> right.clear(first + (int) category));
    return (long) first << Integer.SIZE | count;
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
