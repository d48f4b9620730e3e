package io.gradring.ml.family.tree;

import org.apache.commons.math3.random.Well19937c;
import org.apache.commons.math3.util.FastMath;

/**
 * The numbers of Commons Math's Poisson distribution, for means up to 1, many at a time. A draw
 * counts the uniform numbers whose product stays above exp(-mean). One at a time, they would take
 * as long as the forest's histograms.
 */
final class PoissonDraws implements RowDraws.Generator {
  /** Only seeds the pool. */
  private static final class Seeded extends Well19937c {
    private static final long serialVersionUID = 1;

    Seeded(long seed) {
      super(seed);
    }

    int[] pool() {
      return v;
    }
  }

  private static final int POOL = 624;
  private static final int BATCH = 1024;

  /** So many factors of a draw are tried with no branch. One draw in 50 needs more. */
  private static final int USUAL_FACTORS = 4;

  private final double bound;
  private final int most;

  /** The pool lies at the end, and moves down a word with each step. */
  private final int[] words = new int[2 * BATCH + POOL];

  private final int[] bits = new int[2 * BATCH];

  /** A batch, after the last numbers of the one before. */
  private final double[] uniforms = new double[RowDraws.MAX_COUNT + BATCH];

  /** The count of a draw that would begin at each of them. */
  private final int[] counts = new int[BATCH];

  private int next = RowDraws.MAX_COUNT + BATCH;

  PoissonDraws(double mean, long seed) {
    bound = FastMath.exp(-mean);
    most = (int) Math.min(RowDraws.MAX_COUNT, Math.ceil(1000 * mean));
    System.arraycopy(new Seeded(seed).pool(), 0, words, 0, POOL);
  }

  @Override
  public void fill(byte[] into, int from, int to) {
    int start = next;
    for (int at = from; at < to; at++) {
      if (start >= BATCH) {
        start -= BATCH;
        drawUniforms();
        countAhead();
      }
      int count = counts[start];
      if (count == USUAL_FACTORS || count >= most) {
        count = countFrom(start);
        start -= count == most ? 1 : 0;
      }
      into[at] = (byte) count;
      start += count + 1;
    }
    next = start;
  }

  private int countFrom(int start) {
    int count = 0;
    for (double product = 1; count < most && (product *= uniforms[start + count]) >= bound; ) {
      count++;
    }
    return count;
  }

  private void countAhead() {
    long limit = Double.doubleToRawLongBits(bound);
    for (int start = 0; start < BATCH; start++) {
      double product = 1;
      int count = USUAL_FACTORS;
      for (int factor = 0; factor < USUAL_FACTORS; factor++) {
        product *= uniforms[start + factor];
        // Positive doubles compare as their bits do.
        count += (int) ((Double.doubleToRawLongBits(product) - limit) >> 63);
      }
      counts[start] = count;
    }
  }

  /** WELL19937c (Panneton, L'Ecuyer and Matsumoto, 2006). A double takes 26 bits of two steps. */
  private void drawUniforms() {
    System.arraycopy(words, 0, words, bits.length, POOL);
    int newest = words[bits.length];
    for (int at = bits.length; at > 0; at--) {
      int oldest = (words[at + POOL - 1] & 0x80000000) | (words[at + POOL - 2] & 0x7fffffff);
      int near = words[at + 70] ^ (words[at + 70] >>> 27) ^ newest ^ (newest << 25);
      int far = (words[at + 179] >>> 9) ^ words[at + 449] ^ (words[at + 449] >>> 1);
      int both = near ^ far;
      words[at] = both;
      newest = oldest ^ (far << 21) ^ (near << 9) ^ (both >>> 21);
      bits[at - 1] = newest;
    }
    words[0] = newest;
    for (int at = 0; at < bits.length; at++) {
      int tempered = bits[at] ^ ((bits[at] << 7) & 0xe46e1700);
      bits[at] = (tempered ^ ((tempered << 15) & 0x9b868000)) >>> 6;
    }
    System.arraycopy(uniforms, BATCH, uniforms, 0, RowDraws.MAX_COUNT);
    for (int i = 0, at = bits.length - 1; i < BATCH; i++, at -= 2) {
      uniforms[RowDraws.MAX_COUNT + i] = (double) ((long) bits[at] << 26 | bits[at - 1]) * 0x1p-52;
    }
  }
}
