package io.gradring.python.driver;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What PyTorch starts its process groups from, with the rules of its own store. Numbers are text.
 */
final class KeyValueStore {
  private final Map<String, byte[]> values = new HashMap<>();

  byte @Nullable [] get(String key) {
    return values.get(key);
  }

  byte[] set(String key, byte[] value) {
    values.put(key, value);
    return new byte[0];
  }

  byte[] add(String key, long amount) {
    byte[] before = values.get(key);
    byte[] sum = text(amount + (before == null ? 0 : Long.parseLong(new String(before, US_ASCII))));
    values.put(key, sum);
    return sum;
  }

  /** An empty {@code expected} also matches no value. Returns the value, or else the expected. */
  byte[] compareAndSet(String key, byte[] expected, byte[] desired) {
    if (Arrays.equals(values.getOrDefault(key, new byte[0]), expected)) {
      values.put(key, desired);
    }
    return values.getOrDefault(key, expected);
  }

  byte @Nullable [] delete(String key) {
    return values.remove(key);
  }

  byte[] count() {
    return text(values.size());
  }

  private static byte[] text(long number) {
    return Long.toString(number).getBytes(US_ASCII);
  }
}
