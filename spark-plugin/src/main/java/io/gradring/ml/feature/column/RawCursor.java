package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.BadInputException;
import org.jspecify.annotations.Nullable;

/** Makes the rows of raw batches the current row, one after another. */
public final class RawCursor {
  private final int[] numberSlots;
  private final int[] textSlots;
  private final VectorBuffer[] vectors;
  private final RowValues row;

  public RawCursor(RawLayout layout, Dictionary.Quota quota) {
    row = new RowValues(layout.slots(), quota);
    numberSlots = layout.numbers().stream().mapToInt(Integer::intValue).toArray();
    textSlots = layout.texts().stream().mapToInt(Integer::intValue).toArray();
    vectors = layout.vectors().stream().map(row::vector).toArray(VectorBuffer[]::new);
  }

  public RowValues row() {
    return row;
  }

  /** From the batch's own codes to those of the row's dictionaries. */
  public RawBatch recode(RawBatch batch) throws BadInputException {
    int[] codes = batch.codes().clone();
    for (int column = 0; column < textSlots.length; column++) {
      Dictionary<String> dictionary = row.dictionary(textSlots[column]);
      String[] texts = batch.texts()[column];
      int[] own = new int[texts.length];
      for (int code = 0; code < texts.length; code++) {
        own[code] = dictionary.code(texts[code]);
      }
      for (int at = column; at < codes.length; at += textSlots.length) {
        codes[at] = codes[at] < 0 ? -1 : own[codes[at]];
      }
    }
    return new RawBatch(batch.groups(), batch.numbers(), codes, new String[0][], batch.vectors());
  }

  /** The batch has been recoded. */
  public void select(RawBatch batch, int index) {
    double[] numbers = row.numbers;
    long[] bits = batch.numbers();
    for (int column = 0, at = index * numberSlots.length; column < numberSlots.length; column++) {
      numbers[numberSlots[column]] = Double.longBitsToDouble(bits[at + column]);
    }
    for (int column = 0, at = index * textSlots.length; column < textSlots.length; column++) {
      int code = batch.codes()[at + column];
      numbers[textSlots[column]] = code < 0 ? RowValues.NULL : code;
    }
    for (int column = 0, at = 2 * index * vectors.length; column < vectors.length; column++) {
      fill(vectors[column], (int[]) batch.vectors()[at++], (double[]) batch.vectors()[at++]);
    }
  }

  private static void fill(
      VectorBuffer vector, int @Nullable [] indices, double @Nullable [] values) {
    if (values == null) {
      vector.isNull = true;
      return;
    }
    int count = values.length;
    vector.shape(indices == null ? count : indices[count], count, indices == null);
    System.arraycopy(values, 0, vector.values, 0, count);
    if (indices != null) {
      System.arraycopy(indices, 0, vector.indices, 0, count);
    }
  }
}
