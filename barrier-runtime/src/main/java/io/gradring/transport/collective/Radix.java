package io.gradring.transport.collective;

/**
 * The shape of a logarithmic algorithm. Its steps have strides of 1, k, k² and so on, and in a step
 * a rank talks to those that are 1 to k - 1 strides away.
 *
 * @param base k
 * @param longestStride the largest power of k below the number of ranks, or 1
 */
public record Radix(int base, int steps, int longestStride) {
  /** Between hosts, seven messages at once cost less than the two steps that they save. */
  public static final int MAX_BETWEEN_HOSTS = 8;

  /**
   * The smallest power of two that takes no more steps than {@code most} would. With such bases a
   * group and its halves have most of their peers in common.
   */
  public static Radix of(int ranks, int most) {
    int steps = withBase(ranks, most).steps;
    int base = 2;
    while (withBase(ranks, base).steps > steps) {
      base *= 2;
    }
    return withBase(ranks, base);
  }

  private static Radix withBase(int ranks, int base) {
    int steps = 1;
    int stride = 1;
    for (; stride * base < ranks; stride *= base) {
      steps++;
    }
    return new Radix(base, steps, stride);
  }
}
