package io.gradring.ml.feature.column;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.unsafe.types.UTF8String;

/** Numbers the texts of one column in one batch. */
final class TextCodes {
  private final Map<UTF8String, Integer> codes = new HashMap<>();
  private final List<String> texts = new ArrayList<>();

  int code(UTF8String text) {
    Integer known = codes.get(text);
    if (known != null) {
      return known;
    }
    // The text points into memory that Spark refills.
    codes.put(text.copy(), texts.size());
    return add(text);
  }

  /** For a text that is known to be new. */
  int add(UTF8String text) {
    texts.add(text.toString());
    return texts.size() - 1;
  }

  String[] texts() {
    return texts.toArray(String[]::new);
  }
}
