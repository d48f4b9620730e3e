package io.gradring.ml.family.tree;

import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.BitSet;

/**
 * The best splits of some nodes, as the ranks exchange them and checkpoints store them. Each has
 * its column, its last left bin, its gain, both sides' statistics, and a bit for each category that
 * goes right. Where no split is valid, the left side has the whole node.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Splits(long[] words, int stats, int setWords) {
  static final int NO_COLUMN = -1;

  private static final int COLUMN = 0;
  private static final int BIN = 1;
  private static final int GAIN = 2;
  private static final int STATS = 3;

  /** No splits, of nodes with so many statistics. */
  static Splits none(int stats, Bins bins) {
    int categories = Arrays.stream(bins.categories).max().orElse(0);
    return new Splits(new long[0], stats, (categories + Long.SIZE - 1) / Long.SIZE);
  }

  Splits blank(int nodes) {
    return new Splits(new long[Math.multiplyExact(nodes, width())], stats, setWords);
  }

  int width() {
    return STATS + 2 * stats + setWords;
  }

  int column(int node) {
    return (int) words[node * width() + COLUMN];
  }

  int bin(int node) {
    return (int) words[node * width() + BIN];
  }

  double gain(int node) {
    return Double.longBitsToDouble(words[node * width() + GAIN]);
  }

  /** Of the left side for 0, and the right for 1. */
  double[] statistics(int node, int side) {
    double[] values = new double[stats];
    for (int i = 0, first = node * width() + STATS + side * stats; i < stats; i++) {
      values[i] = Double.longBitsToDouble(words[first + i]);
    }
    return values;
  }

  BitSet rightCategories(int node) {
    return BitSet.valueOf(LongBuffer.wrap(words, (node + 1) * width() - setWords, setWords));
  }

  void set(int node, int column, int bin, double gain, double[] left, double[] right) {
    int at = node * width();
    words[at + COLUMN] = column;
    words[at + BIN] = bin;
    words[at + GAIN] = Double.doubleToRawLongBits(gain);
    for (int i = 0; i < stats; i++) {
      words[at + STATS + i] = Double.doubleToRawLongBits(left[i]);
      words[at + STATS + stats + i] = Double.doubleToRawLongBits(right[i]);
    }
  }

  void sendRight(int node, int category) {
    words[(node + 1) * width() - setWords + category / Long.SIZE] |= 1L << category;
  }
}
