package io.gradring.cli.io.table;

import com.fasterxml.jackson.core.io.NumberInput;
import java.io.IOException;
import java.io.Serializable;
import java.math.BigDecimal;
import java.text.Normalizer;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Parses a file's numbers and labels, and rejects or drops rows with a missing value. */
public record ValueParser(boolean decimalComma, boolean dropIncomplete) implements Serializable {
  /** What stands for a missing value, in any letter case. */
  public static final List<String> MISSING = List.of("", "?", "na", "n/a", "#n/a", "nan", "null");

  private static final int LONGEST_MISSING = 4;

  /** Digits in groups, as in 1,526.5, 1.526,5, 1'526, 1 526 or 12,34,567. */
  private static final Pattern GROUPED =
      Pattern.compile("[+-]?\\d{1,3}([,.'’ \\u00a0\\u202f])(\\d{2,3}\\1)*\\d{3}((?!\\1)[.,]\\d+)?");

  private static final Pattern UNIT = Pattern.compile("\\h*([%\\p{Sc}])\\h*");

  /** An infinity, or digits with other signs, as in (0.5): no sign of a column of classes. */
  private static final Pattern NEARLY_A_NUMBER =
      Pattern.compile("(?i)[+-]?(inf|infinity)|(?=.*\\p{Nd})\\P{L}+");

  public static boolean isMissing(String text) {
    return text.length() <= LONGEST_MISSING
        && (text.isEmpty() || !Character.isDigit(text.charAt(text.length() - 1)))
        && MISSING.contains(text.toLowerCase(Locale.ROOT));
  }

  /**
   * Whether it is a number as a spreadsheet may show it: with marks between thousands, or a unit.
   */
  public static boolean looksFormatted(String text) {
    String bare = UNIT.matcher(text).replaceFirst("");
    return looksNumeric(bare) || GROUPED.matcher(bare).matches();
  }

  /** Throws, and names the mark, if the text is a number but for how it is formatted. */
  static void refuseFormatting(String text, Place place, String subject) throws IOException {
    if (looksFormatted(text)) {
      Matcher grouped = GROUPED.matcher(text);
      Matcher unit = UNIT.matcher(text);
      String mark =
          unit.find()
              ? "the sign " + unit.group(1)
              : grouped.matches() ? nameOf(grouped.group(1)) + " between thousands" : "a comma";
      throw place.problem(
          "%s is %s, with %s. Save the numbers with no such marks"
              .formatted(subject, Place.quote(text), mark));
    }
  }

  private static String nameOf(String mark) {
    return switch (mark) {
      case "," -> "a comma";
      case "." -> "a point";
      case "'", "’" -> "an apostrophe";
      default -> "a space";
    };
  }

  /** Whether it is a number with either a decimal point or a decimal comma. */
  public static boolean looksNumeric(String text) {
    return !Double.isNaN(plain(text.replace(',', '.')));
  }

  /**
   * Parses a finite number with no decimal comma, or returns NaN. A parser of doubles alone would
   * also accept "3d".
   */
  public static double plain(String text) {
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if ((c < '0' || c > '9') && ".-+eE".indexOf(c) < 0) {
        return Double.NaN;
      }
    }
    try {
      // Jackson's parser gives the same doubles as the JDK's, several times as fast.
      double value = NumberInput.parseDouble(text, true);
      return Double.isFinite(value) ? value : Double.NaN;
    } catch (NumberFormatException e) {
      return Double.NaN;
    }
  }

  /**
   * Returns NaN if the value is missing and its row is to be dropped. {@code advice} ends the error
   * for text that is no number.
   */
  public double number(String text, Place place, String subject, String advice) throws IOException {
    double value = parse(text);
    if (Double.isNaN(value) && !drops(text, place, subject)) {
      refuseOtherMark(text, place, subject);
      refuseFormatting(text, place, subject);
      throw place.problem(
          "%s is %s, not a finite number. ".formatted(subject, Place.quote(text))
              + (NEARLY_A_NUMBER.matcher(text).matches()
                  ? "Write a plain number, as in -0.5 or 1e-3"
                  : advice));
    }
    return value;
  }

  /**
   * Normalises a label, so that +1, 1 and 1.0 are the same. Returns null if the row is to be
   * dropped.
   */
  @Nullable String label(String text, Place place) throws IOException {
    double value = parse(text);
    if (!Double.isNaN(value)) {
      return value == (int) value
          ? Integer.toString((int) value)
          : BigDecimal.valueOf(value).stripTrailingZeros().toPlainString();
    }
    refuseOtherMark(text, place, "the label");
    return drops(text, place, "the label") ? null : Normalizer.normalize(text, Normalizer.Form.NFC);
  }

  private double parse(String text) {
    if (!decimalComma) {
      return plain(text);
    }
    return text.contains(".") ? Double.NaN : plain(text.replace(',', '.'));
  }

  private boolean drops(String text, Place place, String subject) throws IOException {
    if (isMissing(text) && !dropIncomplete) {
      throw place.problem(missing(text, subject));
    }
    return isMissing(text);
  }

  static String missing(String text, String subject) {
    return "%s is missing (%s). Fill it in, or give --drop-incomplete to leave such rows out"
        .formatted(subject, Place.quote(text));
  }

  private void refuseOtherMark(String text, Place place, String subject) throws IOException {
    if (looksNumeric(text)) {
      throw place.problem(
          "%s is %s".formatted(subject, Place.quote(text))
              + (decimalComma
                  ? ", with a point, but --decimal-comma was given"
                  : ". Give --decimal-comma if that is a decimal comma")
              + ". Marks between thousands must be removed");
    }
  }
}
