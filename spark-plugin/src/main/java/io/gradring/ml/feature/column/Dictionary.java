package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.BadInputException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Numbers a column's distinct values, from 0 and in the order in which they come. */
public final class Dictionary<V> {
  /** Limits the heap that some dictionaries take together. */
  public static final class Quota {
    private static final long MAX_BYTES = 128 << 20;
    private static final int BYTES_OF_ENTRY = 100;

    /** More than a character takes, so that any one dictionary also fits a broadcast. */
    private static final int BYTES_OF_CHARACTER = 8;

    private final long limit;
    private long bytes;

    public Quota() {
      this(MAX_BYTES);
    }

    public Quota(long limit) {
      this.limit = limit;
    }

    public long bytes() {
      return bytes;
    }

    private void take(Object value) throws BadInputException {
      bytes +=
          BYTES_OF_ENTRY
              + (value instanceof String text ? (long) BYTES_OF_CHARACTER * text.length() : 0);
      if (bytes > limit) {
        throw new BadInputException("the columns have too many distinct values");
      }
    }
  }

  private final Map<V, Integer> codes = new HashMap<>();
  private final List<V> values = new ArrayList<>();
  private final Quota quota;

  public Dictionary(Quota quota) {
    this.quota = quota;
  }

  /** Adds the value if it is new. */
  public int code(V value) throws BadInputException {
    Integer known = codes.get(value);
    if (known != null) {
      return known;
    }
    quota.take(value);
    codes.put(value, values.size());
    values.add(value);
    return values.size() - 1;
  }

  public V value(int code) {
    return values.get(code);
  }

  public int size() {
    return values.size();
  }
}
