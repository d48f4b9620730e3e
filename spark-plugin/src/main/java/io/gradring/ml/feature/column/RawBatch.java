package io.gradring.ml.feature.column;

import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Rows of a {@link RawLayout}, each kind of column in one array, row after row.
 *
 * @param groups each row's fold, or -1 for a number that names none
 * @param numbers as bits, since serializers make all NaNs alike
 * @param codes of texts, or -1 for a null
 * @param texts for each text column, the texts of its codes
 * @param vectors two elements each: an {@code int[]} with the indices and then the size, or null if
 *     it is dense; and a {@code double[]}, or null if it is null
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record RawBatch(
    int[] groups, long[] numbers, int[] codes, String[][] texts, @Nullable Object[] vectors) {
  public static RawBatch fromArrays(Object[] arrays) {
    String joined = new String((char[]) arrays[4]);
    IntBuffer lengths = IntBuffer.wrap((int[]) arrays[5]);
    String[][] texts = new String[lengths.get()][];
    for (int column = 0, at = 0; column < texts.length; column++) {
      texts[column] = new String[lengths.get()];
      for (int code = 0; code < texts[column].length; code++) {
        texts[column][code] = joined.substring(at, at + lengths.get());
        at += texts[column][code].length();
      }
    }
    return new RawBatch(
        (int[]) arrays[0], (long[]) arrays[1], (int[]) arrays[2], texts, (Object[]) arrays[3]);
  }

  /**
   * Plain arrays, which every serializer takes with no registration. The texts are joined, since
   * Spark's storage visits every object to estimate its size.
   */
  public Object[] toArrays() {
    StringBuilder joined = new StringBuilder();
    IntStream.Builder lengths = IntStream.builder().add(texts.length);
    for (String[] column : texts) {
      lengths.add(column.length);
      for (String text : column) {
        joined.append(text);
        lengths.add(text.length());
      }
    }
    return new Object[] {
      groups, numbers, codes, vectors, joined.toString().toCharArray(), lengths.build().toArray()
    };
  }

  public int rows() {
    return groups.length;
  }

  /** Some columns of each kind, by their positions among that kind. */
  public RawBatch columns(int[] ofNumbers, int[] ofTexts, int[] ofVectors) {
    return select(0, 1, ofNumbers, ofTexts, ofVectors);
  }

  public RawBatch everyNthRow(int first, int step) {
    return select(first, step, all(numbers.length), all(codes.length), all(vectors.length / 2));
  }

  /** About how many entries the rows have once they are assembled into vectors. */
  public long entries() {
    long entries = (long) numbers.length + codes.length;
    for (Object part : vectors) {
      entries += part instanceof double[] values ? values.length : 0;
    }
    return entries;
  }

  private int[] all(int cells) {
    return IntStream.range(0, cells / rows()).toArray();
  }

  private RawBatch select(int first, int step, int[] ofNumbers, int[] ofTexts, int[] ofVectors) {
    int count = (rows() - first + step - 1) / step;
    RawBatch chosen =
        new RawBatch(
            new int[count],
            new long[count * ofNumbers.length],
            new int[count * ofTexts.length],
            Arrays.stream(ofTexts).mapToObj(column -> texts[column]).toArray(String[][]::new),
            new Object[2 * count * ofVectors.length]);
    int numberColumns = numbers.length / rows();
    int vectorParts = vectors.length / rows();
    for (int to = 0, from = first; to < count; to++, from += step) {
      chosen.groups[to] = groups[from];
      for (int i = 0; i < ofNumbers.length; i++) {
        chosen.numbers[to * ofNumbers.length + i] = numbers[from * numberColumns + ofNumbers[i]];
      }
      for (int i = 0; i < ofTexts.length; i++) {
        chosen.codes[to * ofTexts.length + i] = codes[from * texts.length + ofTexts[i]];
      }
      for (int i = 0; i < ofVectors.length; i++) {
        System.arraycopy(
            vectors,
            from * vectorParts + 2 * ofVectors[i],
            chosen.vectors,
            2 * (to * ofVectors.length + i),
            2);
      }
    }
    return chosen;
  }
}
