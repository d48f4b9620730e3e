package io.gradring.ml.family.tree;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/** A tree while it grows, with the tables that send binned rows to its nodes. */
final class GrowingTree {
  /** A rule is a column, a limit and the left child. See {@link TreeKernels.RouteRows}. */
  static final int RULE_INTS = 3;

  private final Bins bins;
  private final Impurity impurity;
  private final int stats;

  /** What was taken off a regression's targets. */
  private final double centre;

  private final List<int[]> categories = new ArrayList<>();
  private int nodes = 1;
  private int[] rules = {0, Integer.MAX_VALUE, 0};
  private int[] sets = new int[0];
  private int setInts;
  private double[] cuts = new double[1];
  private double[] gains = new double[1];
  private double[] impurities = new double[1];
  private double[] statistics;

  GrowingTree(Bins bins, Impurity impurity, int stats, double centre) {
    this.bins = bins;
    this.impurity = impurity;
    this.stats = stats;
    this.centre = centre;
    this.statistics = new double[stats];
  }

  int nodes() {
    return nodes;
  }

  /**
   * Records what the search found for a node, and splits it if that gains and is allowed.
   *
   * @return the left child, or 0
   */
  int apply(int node, Splits splits, int index, boolean maySplit) {
    double[] left = splits.statistics(index, 0);
    double[] right = splits.statistics(index, 1);
    if (node == 0) {
      double[] both = new double[stats];
      Arrays.setAll(both, i -> left[i] + right[i]);
      describe(0, both);
    }
    int column = splits.column(index);
    if (column == Splits.NO_COLUMN) {
      // MLlib's mark for a leaf that has no valid split.
      impurities[node] = -1;
    }
    if (column == Splits.NO_COLUMN || splits.gain(index) <= 0 || !maySplit) {
      return 0;
    }
    int child = addLeaf(left);
    addLeaf(right);
    gains[node] = splits.gain(index);
    rules[RULE_INTS * node] = column;
    rules[RULE_INTS * node + 2] = child;
    if (bins.categories[column] == 0) {
      rules[RULE_INTS * node + 1] = splits.bin(index);
      cuts[node] = bins.threshold(column, splits.bin(index));
    } else {
      rules[RULE_INTS * node + 1] = ~setInts;
      cuts[node] = categories.size();
      addSet(splits.rightCategories(index), bins.categories[column]);
    }
    return child;
  }

  boolean isPure(int node) {
    return Math.abs(impurities[node]) < Math.ulp(1.0);
  }

  double rows(int node) {
    return statistics[(node + 1) * stats - 1];
  }

  /** The rules, and after them the sets of categories. */
  int[] routes() {
    int[] routes = Arrays.copyOf(rules, RULE_INTS * nodes + setInts);
    System.arraycopy(sets, 0, routes, RULE_INTS * nodes, setInts);
    return routes;
  }

  /** Each node's prediction, times the weight. */
  double[] values(double weight) {
    double[] values = new double[nodes];
    Arrays.setAll(
        values,
        node ->
            weight
                * impurity.prediction(
                    Arrays.copyOfRange(statistics, node * stats, (node + 1) * stats)));
    return values;
  }

  Tree finish() {
    int[] lefts = new int[nodes];
    int[] features = new int[nodes];
    for (int node = 0; node < nodes; node++) {
      if (rules[RULE_INTS * node + 2] != node) {
        int feature = bins.features[rules[RULE_INTS * node]];
        lefts[node] = rules[RULE_INTS * node + 2];
        features[node] = rules[RULE_INTS * node + 1] < 0 ? Tree.categorical(feature) : feature;
      }
    }
    return new Tree(
        lefts,
        features,
        Arrays.copyOf(cuts, nodes),
        Arrays.copyOf(gains, nodes),
        Arrays.copyOf(impurities, nodes),
        Arrays.copyOf(statistics, nodes * stats),
        categories.toArray(int[][]::new));
  }

  private int addLeaf(double[] own) {
    if (nodes == cuts.length) {
      rules = Arrays.copyOf(rules, 2 * nodes * RULE_INTS);
      cuts = Arrays.copyOf(cuts, 2 * nodes);
      gains = Arrays.copyOf(gains, 2 * nodes);
      impurities = Arrays.copyOf(impurities, 2 * nodes);
      statistics = Arrays.copyOf(statistics, Math.multiplyExact(2 * nodes, stats));
    }
    rules[RULE_INTS * nodes + 1] = Integer.MAX_VALUE;
    rules[RULE_INTS * nodes + 2] = nodes;
    describe(nodes, own);
    return nodes++;
  }

  private void describe(int node, double[] own) {
    impurities[node] = impurity.of(own);
    int at = node * stats;
    System.arraycopy(own, 0, statistics, at, stats);
    if (centre != 0) {
      double shift = centre * own[Impurity.WEIGHT];
      statistics[at + Impurity.SUM] += shift;
      statistics[at + Impurity.SQUARES] += centre * (2 * own[Impurity.SUM] + shift);
    }
  }

  private void addSet(BitSet right, int count) {
    int ints = (count + Integer.SIZE - 1) / Integer.SIZE;
    if (setInts + ints > sets.length) {
      sets = Arrays.copyOf(sets, 2 * (setInts + ints));
    }
    int[] own = new int[1 + count - right.cardinality()];
    own[0] = count;
    for (int category = 0, next = 1; category < count; category++) {
      if (right.get(category)) {
        sets[setInts + category / Integer.SIZE] |= 1 << category;
      } else {
        own[next++] = category;
      }
    }
    setInts += ints;
    categories.add(own);
  }
}
