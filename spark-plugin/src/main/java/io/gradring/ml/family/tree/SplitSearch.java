package io.gradring.ml.family.tree;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Finds a node's best split in its histogram, among MLlib's candidates and by its rules. */
final class SplitSearch {
  /** Means that differ by no more than this many roundings are equal. */
  private static final int ROUNDINGS = 4;

  private final Bins bins;
  private final Impurity impurity;
  private final int classes;
  private final TreeSettings settings;
  private final double minWeight;
  private final GainBound bound;

  /** The longs of a bin. Unweighted classes need none for the number of rows. */
  private final int words;

  /** What one of each long stands for. */
  private final double[] units;

  private final long[] total;
  private final long[] sums;
  private final double[] left;
  private final double[] right;
  private final double[] bestLeft;
  private final double[] bestRight;

  /** The node's histogram, or one column of a sparse one with its bin of zero put back. */
  private long[] histogram = new long[0];

  private final long[] wholeColumn;
  private double ofNode;
  private double bestGain;
  private int bestRank;
  private int bestColumn;

  /** The last left bin, or place in the categories' order; or a bit for each left category. */
  private int bestCandidate;

  private int bestStored;

  /** {@code classes} is 0 for a regression. */
  SplitSearch(BinnedRows rows, TreeSettings settings, int classes, FixedPoint scales) {
    this.bins = rows.bins;
    this.impurity = settings.impurity();
    this.classes = classes;
    this.settings = settings;
    this.minWeight = settings.minWeightFractionPerNode() * rows.weight;
    this.bound = new GainBound(impurity, classes, scales);
    this.words = wordsOfBin(classes, rows.settings.weighted());
    int stats = statistics(classes);
    units = new double[words];
    Arrays.fill(units, 1);
    if (classes == 0) {
      units[Impurity.WEIGHT] = 1 / scales.weight();
      units[Impurity.SUM] = 1 / scales.sum();
      units[Impurity.SQUARES] = 1 / scales.square();
    } else if (words > classes) {
      Arrays.fill(units, 0, classes, 1 / scales.weight());
    }
    wholeColumn = new long[(1 + bins.mostBinsIn(Math.min(1, bins.columns()))) * words];
    total = new long[words];
    sums = new long[words];
    left = new double[stats];
    right = new double[stats];
    bestLeft = new double[stats];
    bestRight = new double[stats];
  }

  /** How many doubles describe a node. */
  static int statistics(int classes) {
    return (classes == 0 ? Impurity.MOMENTS : classes) + 1;
  }

  static int wordsOfBin(int classes, boolean weighted) {
    return classes == 0 || weighted ? statistics(classes) : classes;
  }

  /** Sets one of {@code found} from the histogram at {@code place}. */
  void search(long[] histograms, int place, ColumnList columns, Splits found, int node) {
    histogram = histograms;
    if (bins.isSparse() || columns.size() == 0) {
      System.arraycopy(histogram, place, total, 0, words);
    } else {
      sum(place + words, bins.binsIn(columns.column(0)), total);
    }
    convert(total, 0, bestLeft);
    Arrays.fill(bestRight, 0);
    ofNode = impurity.of(bestLeft);
    if (bound.applies()) {
      bound.start(total);
    }
    bestGain = Double.NEGATIVE_INFINITY;
    bestColumn = Splits.NO_COLUMN;
    for (int i = 0; i < columns.size(); i++) {
      int column = columns.column(i);
      int stored = place + columns.firstBin(i) * words;
      if (bins.isSparse() && isAllZero(histograms, stored, bins.storedBinsIn(column) * words)) {
        continue;
      }
      int first = select(histograms, column, stored);
      int before = bestColumn;
      if (bins.isUnordered(column, classes)) {
        tryDivisions(column, columns.ranks()[i], first);
      } else {
        int[] order = bins.categories[column] > 0 ? categoriesInOrder(column, first) : null;
        tryPrefixes(column, columns.ranks()[i], first, order);
      }
      bestStored = bestColumn == before ? bestStored : stored;
    }
    record(histograms, found, node);
  }

  private void record(long[] histograms, Splits found, int node) {
    if (bestColumn == Splits.NO_COLUMN) {
      found.set(node, bestColumn, 0, 0, bestLeft, bestRight);
      return;
    }
    found.set(node, bestColumn, bestCandidate, isRounding() ? 0 : bestGain, bestLeft, bestRight);
    int categories = bins.categories[bestColumn];
    if (categories == 0) {
      return;
    }
    int[] order =
        bins.isUnordered(bestColumn, classes)
            ? null
            : categoriesInOrder(bestColumn, select(histograms, bestColumn, bestStored));
    for (int i = 0; i < categories; i++) {
      if (order == null ? (bestCandidate >> i & 1) == 0 : i > bestCandidate) {
        found.sendRight(node, order == null ? i : order[i]);
      }
    }
  }

  /** Whether the best gain is only what rounding leaves of equal targets. */
  private boolean isRounding() {
    double mean = impurity.prediction(bestLeft);
    return classes == 0
        && Math.abs(mean - impurity.prediction(bestRight)) <= ROUNDINGS * Math.ulp(mean);
  }

  /** Makes {@link #histogram} hold all of a column's bins, and returns the place of the first. */
  private int select(long[] histograms, int column, int stored) {
    if (!bins.isSparse()) {
      return stored;
    }
    histogram = wholeColumn;
    int zero = bins.zeroBins[column] * words;
    int length = bins.storedBinsIn(column) * words;
    for (int word = 0; word < words; word++) {
      long rest = total[word];
      for (int at = word; at < length; at += words) {
        wholeColumn[at < zero ? at : at + words] = histograms[stored + at];
        rest -= histograms[stored + at];
      }
      wholeColumn[zero + word] = rest;
    }
    return 0;
  }

  private static boolean isAllZero(long[] values, int from, int length) {
    long any = 0;
    for (int at = from; at < from + length; at++) {
      any |= values[at];
    }
    return any == 0;
  }

  private void tryPrefixes(int column, int rank, int first, int @Nullable [] order) {
    Arrays.fill(sums, 0);
    long firstWord = 0;
    long secondWord = 0;
    for (int i = 0, summed = 0, end = bins.binsIn(column) - 1; i < end; i++) {
      if (bound.applies()) {
        int bin = first + (order == null ? i : order[i]) * words;
        firstWord += histogram[bin];
        secondWord += histogram[bin + 1];
        if (bound.rulesOut(firstWord, secondWord)) {
          continue;
        }
      }
      boolean hasRows = false;
      for (; summed <= i; summed++) {
        hasRows = add(first + (order == null ? summed : order[summed]) * words);
      }
      // An empty bin repeats the candidate before it.
      if (hasRows) {
        consider(column, rank, i);
      }
    }
  }

  private void tryDivisions(int column, int rank, int first) {
    int categories = bins.categories[column];
    for (int subset = 1; subset < 1 << (categories - 1); subset++) {
      Arrays.fill(sums, 0);
      for (int category = 0; category < categories; category++) {
        if ((subset >> category & 1) != 0) {
          add(first + category * words);
        }
      }
      consider(column, rank, subset);
    }
  }

  /** By their mean, their weight of class 1, or their impurity. Those of no weight come last. */
  private int[] categoriesInOrder(int column, int first) {
    double[] keys = new double[bins.categories[column]];
    int[] order = new int[keys.length];
    int[] absent = new int[keys.length];
    int present = 0;
    for (int category = 0; category < keys.length; category++) {
      int bin = first + category * words;
      order[present] = category;
      absent[category - present] = category;
      if (classes != 0 && classes != 2) {
        convert(histogram, bin, left);
        keys[category] = impurity.of(left);
        present += impurity.weightOf(left) > 0 ? 1 : 0;
      } else {
        // The units are powers of two, and so change no order.
        long weight = histogram[bin] + (classes == 2 ? histogram[bin + 1] : 0);
        keys[category] = (double) histogram[bin + 1] / (classes == 0 ? (double) weight : 1);
        present += Long.signum(weight);
      }
    }
    StableOrder.sort(order, present, keys);
    System.arraycopy(absent, 0, order, present, keys.length - present);
    return order;
  }

  /** Takes the split that has {@link #sums} on its left, if it is valid and the best so far. */
  private void consider(int column, int rank, int candidate) {
    int rows = left.length - 1;
    for (int word = 0; word < words; word++) {
      left[word] = (double) sums[word] * units[word];
      right[word] = (double) (total[word] - sums[word]) * units[word];
    }
    double leftWeight = impurity.weightOf(left);
    double rightWeight = impurity.weightOf(right);
    if (words == classes) {
      left[rows] = leftWeight;
      right[rows] = rightWeight;
    }
    int least = settings.minInstancesPerNode();
    if (left[rows] < least
        || right[rows] < least
        || leftWeight < minWeight
        || rightWeight < minWeight) {
      return;
    }
    double weight = leftWeight + rightWeight;
    double gain =
        ofNode
            - leftWeight / weight * impurity.of(left, leftWeight)
            - rightWeight / weight * impurity.of(right, rightWeight);
    if (gain >= bestGain
        && gain >= settings.minInfoGain()
        && (gain > bestGain || rank < bestRank)) {
      bestGain = gain;
      bestRank = rank;
      bestColumn = column;
      bestCandidate = candidate;
      if (bound.applies()) {
        bound.raise(sums[0], sums[1]);
      }
      System.arraycopy(left, 0, bestLeft, 0, left.length);
      System.arraycopy(right, 0, bestRight, 0, right.length);
    }
  }

  /** Adds a bin to {@link #sums}, and returns whether it has any rows. */
  private boolean add(int bin) {
    long any = 0;
    for (int word = 0; word < words; word++) {
      sums[word] += histogram[bin + word];
      any |= histogram[bin + word];
    }
    return any != 0;
  }

  private void sum(int first, int count, long[] into) {
    Arrays.fill(into, 0);
    for (int at = first; at < first + count * words; at += words) {
      for (int word = 0; word < words; word++) {
        into[word] += histogram[at + word];
      }
    }
  }

  private void convert(long[] from, int at, double[] stats) {
    for (int word = 0; word < words; word++) {
      stats[word] = (double) from[at + word] * units[word];
    }
    if (words == classes) {
      stats[classes] = impurity.weightOf(stats);
    }
  }
}
