package io.gradring.gradient;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** How a {@link GradientSync} sends fewer bytes. */
public final class Compression implements Serializable {
  private static final long serialVersionUID = 1;

  enum Kind {
    NONE,
    FLOAT16,
    BFLOAT16,
    TOPK,
    THRESHOLD,
    PARTIAL
  }

  final Kind kind;
  final double amount;

  private Compression(Kind kind, double amount) {
    this.kind = kind;
    this.amount = amount;
  }

  public static Compression none() {
    return new Compression(Kind.NONE, 0);
  }

  /** Half the bytes of float32. A mean above 65,504 skips the step, and one below 3e-8 is lost. */
  public static Compression float16() {
    return new Compression(Kind.FLOAT16, 0);
  }

  /** Half the bytes of float32, with all of its range and 8 bits of precision. */
  public static Compression bfloat16() {
    return new Compression(Kind.BFLOAT16, 0);
  }

  /**
   * Each rank sends this fraction of every bucket, the largest elements, and adds the rest to its
   * next gradient.
   */
  public static Compression topK(double fraction) {
    Require.that(
        fraction > 0 && fraction <= 1, "keep a fraction of " + fraction, "above 0 and at most 1");
    return new Compression(Kind.TOPK, fraction);
  }

  /**
   * Each rank sends the elements of at least this magnitude, and adds the rest to its next
   * gradient.
   */
  public static Compression threshold(double magnitude) {
    return new Compression(Kind.THRESHOLD, Require.positive("threshold", magnitude));
  }

  /**
   * No gradient is sent. Each rank updates its own weights, and at every step the ranks average one
   * of this many groups of them, in turn. {@link GradientSync#finish} averages them all.
   */
  public static Compression partialUpdate(int groups) {
    return new Compression(Kind.PARTIAL, Require.positive("number of groups", groups));
  }

  /**
   * Reads {@code none}, {@code float16}, {@code bfloat16}, {@code topk:0.01}, {@code
   * threshold:0.005} or {@code partial:4}, as {@link #toString} writes them.
   */
  public static Compression parse(String text) {
    String[] parts = text.strip().toLowerCase(Locale.ROOT).split("\\s*:\\s*", 2);
    try {
      return switch (parts[0] + (parts.length == 2 ? ":" : "")) {
        case "none" -> none();
        case "float16" -> float16();
        case "bfloat16" -> bfloat16();
        case "topk:" -> topK(Double.parseDouble(parts[1]));
        case "threshold:" -> threshold(Double.parseDouble(parts[1]));
        case "partial:" -> partialUpdate(Integer.parseInt(parts[1]));
        default -> throw unknown(text, null);
      };
    } catch (NumberFormatException e) {
      throw unknown(text, e);
    }
  }

  /**
   * Whether it holds elements back for later steps. That acts as momentum does, so the optimizer
   * does better with none of its own.
   */
  public boolean isSparse() {
    return kind == Kind.TOPK || kind == Kind.THRESHOLD;
  }

  /** Whether it goes with {@link io.gradring.Op#ADASUM}, which needs whole tensors. */
  public boolean suitsAdasum() {
    return kind == Kind.NONE || kind == Kind.FLOAT16 || kind == Kind.BFLOAT16;
  }

  @Override
  public String toString() {
    return kind.name().toLowerCase(Locale.ROOT)
        + (amount == 0
            ? ""
            : ":" + BigDecimal.valueOf(amount).stripTrailingZeros().toPlainString());
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Compression that && kind == that.kind && amount == that.amount;
  }

  @Override
  public int hashCode() {
    return toString().hashCode();
  }

  private static IllegalArgumentException unknown(String text, @Nullable Throwable cause) {
    return new IllegalArgumentException(
        "Cannot use the compression '"
            + text
            + "': write none, float16, bfloat16, topk:FRACTION, threshold:MAGNITUDE or"
            + " partial:GROUPS, such as topk:0.01",
        cause);
  }
}
