package io.gradring.ml.feature.column;

import org.jspecify.annotations.Nullable;

/**
 * Rows of a {@link RawLayout}, each kind of column in one array, row after row.
 *
 * @param groups each row's fold, or -1 for a number that names none
 * @param numbers as bits, since serializers make all NaNs alike
 * @param codes of texts, or -1 for a null
 * @param texts for each text column, a {@code String[]} with the texts of its codes
 * @param vectors two elements each: an {@code int[]} with the indices and then the size, or null if
 *     it is dense; and a {@code double[]}, or null if it is null
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record RawBatch(
    int[] groups, long[] numbers, int[] codes, Object[] texts, @Nullable Object[] vectors) {
  public static RawBatch fromArrays(Object[] arrays) {
    return new RawBatch(
        (int[]) arrays[0],
        (long[]) arrays[1],
        (int[]) arrays[2],
        (Object[]) arrays[3],
        (Object[]) arrays[4]);
  }

  /** Plain arrays, which every serializer takes with no registration. */
  Object[] toArrays() {
    return new Object[] {groups, numbers, codes, texts, vectors};
  }

  public int rows() {
    return groups.length;
  }

  /** About how many entries the rows have once they are assembled into vectors. */
  public long entries() {
    long entries = (long) numbers.length + codes.length;
    for (Object part : vectors) {
      entries += part instanceof double[] values ? values.length : 0;
    }
    return entries;
  }
}
