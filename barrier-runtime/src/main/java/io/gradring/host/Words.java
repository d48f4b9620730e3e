package io.gradring.host;

import io.gradring.DataType;
import io.gradring.core.Elements;

/** A launch's arguments, by their place in the kernel's declaration. */
final class Words {
  private final DataType type;
  private final long[] words;

  Words(DataType type, long[] words) {
    this.type = type;
    this.words = words;
  }

  long word(int place) {
    return words[place];
  }

  double real(int place) {
    return Double.longBitsToDouble(words[place]);
  }

  /** An element of the launch's own type. */
  double get(int place, long index) {
    return get(place, index, type);
  }

  double get(int place, long index, DataType as) {
    return Elements.get(null, words[place] + index * as.bytes(), as);
  }

  long getInteger(int place, long index, DataType as) {
    return Elements.getInteger(null, words[place] + index * as.bytes(), as);
  }

  void set(int place, long index, double value) {
    set(place, index, type, value);
  }

  void set(int place, long index, DataType as, double value) {
    Elements.put(null, words[place] + index * as.bytes(), as, value);
  }

  void setInteger(int place, long index, DataType as, long value) {
    Elements.putInteger(null, words[place] + index * as.bytes(), as, value);
  }

  void addToTotal(int place, long index, double value) {
    set(place, index, DataType.FLOAT64, get(place, index, DataType.FLOAT64) + value);
  }
}
