package io.gradring.ml.family.tree;

import java.util.Arrays;

/**
 * The columns that a node may split on, in rising order, and where their bins lie in its histogram.
 * The histogram's first bin is for the whole node.
 *
 * @param table as the kernels read it: the number of columns and of bins, and then each column with
 *     its first bin
 * @param ranks each column's place in MLlib's draw, which decides between equal gains
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record ColumnList(int[] table, int[] ranks) {
  static final int HEADER = 2;

  static ColumnList of(int[] features, Bins bins) {
    long[] sorted = new long[features.length];
    int count = 0;
    for (int rank = 0; rank < features.length; rank++) {
      if (bins.columnOf[features[rank]] >= 0) {
        sorted[count++] = (long) bins.columnOf[features[rank]] << Integer.SIZE | rank;
      }
    }
    Arrays.sort(sorted, 0, count);
    ColumnList list = new ColumnList(new int[HEADER + 2 * count], new int[count]);
    int first = 1;
    for (int i = 0; i < count; i++) {
      list.ranks[i] = (int) sorted[i];
      list.table[HEADER + 2 * i] = (int) (sorted[i] >> Integer.SIZE);
      list.table[HEADER + 2 * i + 1] = first;
      first += bins.storedBinsIn(list.column(i));
    }
    list.table[0] = count;
    list.table[1] = first;
    return list;
  }

  int size() {
    return ranks.length;
  }

  int bins() {
    return table[1];
  }

  int column(int index) {
    return table[HEADER + 2 * index];
  }

  int firstBin(int index) {
    return table[HEADER + 2 * index + 1];
  }
}
