package io.gradring.ml.family.tree;

import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * How values become bins. A column is a feature that is categorical or has thresholds; no tree can
 * split on the others. A value's bin is its category, or how many thresholds lie below it.
 */
final class Bins {
  /** Of a binned row's entry. */
  final int entryBytes;

  /** The column of each feature, or -1. */
  final int[] columnOf;

  /** By column. A continuous one has no categories. */
  final int[] features;

  final int[] categories;
  final int[] zeroBins;

  /** How many stored bins the earlier columns have. It ends with the number of all. */
  final int[] firstBins;

  /** How many bins a feature may have. */
  final int most;

  private final String name;

  /** Padded with infinities to a power of two, for a search with no branches. */
  private final double[][] thresholds;

  /** Rows stay sparse if there are more than {@code denseColumns}. */
  Bins(String name, int[] arities, double[][] ofFeatures, int most, double denseColumns)
      throws BadInputException {
    this.name = name;
    this.most = most;
    features =
        IntStream.range(0, arities.length)
            .filter(feature -> arities[feature] > 0 || ofFeatures[feature].length > 0)
            .toArray();
    columnOf = new int[arities.length];
    Arrays.fill(columnOf, -1);
    categories = new int[features.length];
    zeroBins = new int[features.length];
    firstBins = new int[features.length + 1];
    thresholds = new double[features.length][];
    IntUnaryOperator binsOf = feature -> Math.max(arities[feature], ofFeatures[feature].length + 1);
    entryBytes = entryBytes(Arrays.stream(features).map(binsOf).max().orElse(0), denseColumns);
    for (int column = 0; column < features.length; column++) {
      double[] own = ofFeatures[features[column]];
      columnOf[features[column]] = column;
      categories[column] = arities[features[column]];
      thresholds[column] = Arrays.copyOf(own, Integer.highestOneBit(2 * own.length + 1));
      Arrays.fill(
          thresholds[column], own.length, thresholds[column].length, Double.POSITIVE_INFINITY);
      firstBins[column + 1] =
          Math.addExact(firstBins[column], binsOf.applyAsInt(features[column]) - unstoredBins());
      zeroBins[column] = binOf(column, 0);
    }
  }

  int columns() {
    return features.length;
  }

  /** Sparse rows and their histograms leave out the bin of zero, and those above it move down. */
  boolean isSparse() {
    return entryBytes == BinnedChunk.SPARSE_ENTRY_BYTES;
  }

  int binsIn(int column) {
    return storedBinsIn(column) + unstoredBins();
  }

  int storedBinsIn(int column) {
    return firstBins[column + 1] - firstBins[column];
  }

  /** The stored bins of the so many columns that have most. */
  int mostBinsIn(int count) {
    return IntStream.range(0, columns())
        .map(this::storedBinsIn)
        .sorted()
        .skip(columns() - count)
        .sum();
  }

  /** The largest value of a bin. */
  double threshold(int column, int bin) {
    return thresholds[column][bin];
  }

  int binOf(int column, double value) throws BadInputException {
    if (categories[column] > 0) {
      return categoryOf(column, value);
    }
    double[] own = thresholds[column];
    int bin = 0;
    for (int step = own.length >> 1; step > 0; step >>= 1) {
      bin += step & (int) (Double.doubleToRawLongBits(own[bin + step - 1] - value) >> 63);
    }
    return bin;
  }

  /** Whether a split of so many classes tries every division of the column's categories. */
  boolean isUnordered(int column, int classes) {
    int limit = Integer.SIZE - Integer.numberOfLeadingZeros(most / 2 + 1);
    return classes > 2 && categories[column] > 1 && categories[column] <= limit;
  }

  /** What MLlib counts a feature as when it fills {@code maxMemoryInMB}. */
  int mllibBins(int feature, int classes) {
    int column = columnOf[feature];
    if (column < 0) {
      return 1;
    } else if (isUnordered(column, classes)) {
      return (1 << (categories[column] - 1)) - 1;
    }
    return categories[column] == 1 ? most : binsIn(column);
  }

  private int unstoredBins() {
    return isSparse() ? 1 : 0;
  }

  private int entryBytes(int widest, double denseColumns) {
    if (widest > 1 << Short.SIZE || columns() > denseColumns) {
      return BinnedChunk.SPARSE_ENTRY_BYTES;
    }
    return widest > 1 << Byte.SIZE ? Short.BYTES : Byte.BYTES;
  }

  private int categoryOf(int column, double value) throws BadInputException {
    if (value < 0 || value >= categories[column]) {
      throw new BadInputException(
          "the column '%s' holds %s at index %d, where its metadata has the categories 0 to %d"
              .formatted(name, value, features[column], categories[column] - 1));
    }
    return (int) value;
  }
}
