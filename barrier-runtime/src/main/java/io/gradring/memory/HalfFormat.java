package io.gradring.memory;

/** The two 16-bit float formats, which Java 17 lacks. */
public enum HalfFormat {
  FLOAT16(10, 15),
  BFLOAT16(7, 127);

  private static final int SIGN = 0x8000;

  private final int fractionBits;
  private final int bias;
  private final int infinity;

  HalfFormat(int fractionBits, int bias) {
    this.fractionBits = fractionBits;
    this.bias = bias;
    this.infinity = (2 * bias + 1) << fractionBits;
  }

  public double widen(short bits) {
    int magnitude = bits & (SIGN - 1);
    int exponent = Math.max(magnitude >> fractionBits, 1);
    double value;
    if (magnitude >= infinity) {
      value = magnitude == infinity ? Double.POSITIVE_INFINITY : Double.NaN;
    } else {
      int significand = magnitude - ((exponent - 1) << fractionBits);
      value = significand * powerOfTwo(exponent - bias - fractionBits);
    }
    return bits < 0 ? -value : value;
  }

  /** Rounds once, to nearest even. */
  public short narrow(double value) {
    if (Double.isNaN(value)) {
      return (short) (infinity | 1 << (fractionBits - 1));
    }
    int exponent = Math.min(Math.max(Math.getExponent(value), 1 - bias), bias + 1);
    // A significand that rounds up to the next power of two carries into the exponent.
    double significand = Math.rint(Math.abs(value) * powerOfTwo(fractionBits - exponent));
    int magnitude = (int) Math.min(significand + ((exponent + bias - 1) << fractionBits), infinity);
    return (short) (magnitude | (Double.doubleToRawLongBits(value) < 0 ? SIGN : 0));
  }

  private static double powerOfTwo(int exponent) {
    return Double.longBitsToDouble((exponent + 1023L) << 52);
  }
}
