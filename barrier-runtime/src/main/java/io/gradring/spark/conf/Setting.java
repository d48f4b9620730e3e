package io.gradring.spark.conf;

import io.gradring.failure.Timeout;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.network.util.JavaUtils;

/**
 * One setting: its key, its default, and how its text is read.
 *
 * @param expected what a valid value looks like, for a refusal
 */
public record Setting<V>(
    String key, String defaultText, String expected, Function<String, V> parser) {
  static Setting<String> text(String key) {
    return new Setting<>(key, "", "text", text -> text);
  }

  static Setting<Boolean> flag(String key, boolean byDefault) {
    return new Setting<>(
        key,
        Boolean.toString(byDefault),
        "true or false",
        text -> {
          require(text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false"));
          return Boolean.valueOf(text);
        });
  }

  static Setting<Integer> number(String key, int byDefault, int most) {
    return new Setting<>(
        key,
        Integer.toString(byDefault),
        "a whole number from 0 to " + most,
        text -> {
          int number = Integer.parseInt(text);
          require(number >= 0 && number <= most);
          return number;
        });
  }

  static Setting<Long> size(String key, String byDefault) {
    return new Setting<>(key, byDefault, "a size such as 512m or 4g", JavaUtils::byteStringAsBytes);
  }

  static Setting<Timeout> duration(String key, String byDefault) {
    return new Setting<>(
        key,
        byDefault,
        "a duration such as 500ms, 30s or 10m",
        text -> {
          // A bare number means seconds, as in Spark's own timeouts.
          long millis = JavaUtils.timeStringAsMs(text.matches("\\d+") ? text + "s" : text);
          require(millis > 0);
          return new Timeout(Duration.ofMillis(millis), key);
        });
  }

  /** The first constant is the default. */
  static <E extends Enum<E>> Setting<E> choice(String key, Class<E> type) {
    String names = Arrays.toString(type.getEnumConstants()).toLowerCase(Locale.ROOT);
    String first = type.getEnumConstants()[0].name().toLowerCase(Locale.ROOT);
    return new Setting<>(
        key, first, "one of " + names, text -> Enum.valueOf(type, text.toUpperCase(Locale.ROOT)));
  }

  /** As {@link #choice}, with {@code auto} as the default, which is read as empty. */
  static <E extends Enum<E>> Setting<Optional<E>> choiceOrAuto(String key, Class<E> type) {
    Setting<E> choice = choice(key, type);
    return new Setting<>(
        key,
        "auto",
        choice.expected().replace("[", "[auto, "),
        text ->
            text.equalsIgnoreCase("auto")
                ? Optional.empty()
                : Optional.of(choice.parser().apply(text)));
  }

  static void require(boolean valid) {
    if (!valid) {
      throw new IllegalArgumentException();
    }
  }

  V parse(String text) {
    try {
      return parser.apply(text.strip());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "Cannot set " + key + " to '" + text + "': it must be " + expected, e);
    }
  }
}
