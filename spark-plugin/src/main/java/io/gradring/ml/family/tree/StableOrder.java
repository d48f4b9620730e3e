package io.gradring.ml.family.tree;

import java.util.Arrays;

/**
 * Sorts indices by their keys, and keeps equal ones in their order. Every node sorts each column's
 * categories, where a sort that compares would take as long as the histograms. This one deals them
 * into buckets of equal width.
 */
final class StableOrder {
  /** So few in a bucket are left to the insertion at the end. */
  private static final int FEW = 12;

  private StableOrder() {}

  /** Sorts the first so many indices. The difference of two keys must be finite. */
  static void sort(int[] indices, int count, double[] keys) {
    deal(indices, 0, count, keys);
    for (int i = 1; i < count; i++) {
      int index = indices[i];
      int at = i;
      for (; at > 0 && keys[indices[at - 1]] > keys[index]; at--) {
        indices[at] = indices[at - 1];
      }
      indices[at] = index;
    }
  }

  private static void deal(int[] indices, int from, int to, double[] keys) {
    if (to - from <= FEW) {
      return;
    }
    int[] own = Arrays.copyOfRange(indices, from, to);
    double least = keys[own[0]];
    double largest = least;
    for (int index : own) {
      least = keys[index] < least ? keys[index] : least;
      largest = keys[index] > largest ? keys[index] : largest;
    }
    if (least == largest) {
      return;
    }
    int last = 2 * own.length;
    int[] buckets = new int[own.length];
    int[] starts = new int[last + 1];
    for (int i = 0; i < own.length; i++) {
      buckets[i] = (int) ((keys[own[i]] - least) / (largest - least) * last);
      starts[buckets[i]]++;
    }
    for (int bucket = 0, end = from; bucket <= last; bucket++) {
      end += starts[bucket];
      starts[bucket] = end;
    }
    for (int i = own.length - 1; i >= 0; i--) {
      indices[--starts[buckets[i]]] = own[i];
    }
    for (int bucket = 0; bucket <= last; bucket++) {
      int end = bucket < last ? starts[bucket + 1] : to;
      if (end - starts[bucket] > FEW) {
        deal(indices, starts[bucket], end, keys);
      }
    }
  }
}
