package io.gradring.ml.feature.column;

import java.util.HashMap;
import java.util.Map;

/**
 * The current row of a pass, with a numbered slot for each raw or derived column. Text is a number:
 * its code in the slot's dictionary.
 */
public final class RowValues {
  /** A null is a NaN with these bits, which no arithmetic gives. */
  static final long NULL_BITS = 0x7ff8_0000_0000_0001L;

  public static final double NULL = Double.longBitsToDouble(NULL_BITS);

  public final double[] numbers;

  private final Map<Integer, VectorBuffer> vectors = new HashMap<>();
  private final Map<Integer, Dictionary<String>> dictionaries = new HashMap<>();
  private final Dictionary.Quota quota;

  RowValues(int slots, Dictionary.Quota quota) {
    this.quota = quota;
    numbers = new double[slots];
  }

  public static boolean isNull(double number) {
    return Double.doubleToRawLongBits(number) == NULL_BITS;
  }

  /** The same object for every row. */
  public VectorBuffer vector(int slot) {
    return vectors.computeIfAbsent(slot, first -> new VectorBuffer());
  }

  /** Whether the slot has been asked for as a vector. */
  public boolean hasVector(int slot) {
    return vectors.containsKey(slot);
  }

  /** It only ever grows. */
  public Dictionary<String> dictionary(int slot) {
    return dictionaries.computeIfAbsent(slot, first -> newDictionary());
  }

  /** One more that counts towards the rank's limit. */
  public <V> Dictionary<V> newDictionary() {
    return new Dictionary<>(quota);
  }
}
