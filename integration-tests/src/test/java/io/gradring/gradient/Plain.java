package io.gradring.gradient;

import io.gradring.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** The tests' oracle: plain loops over arrays. */
public final class Plain {
  private Plain() {}

  /** Seeded values that float32 holds exactly. */
  public static double[] values(int count, long... seeds) {
    Random random = new Random(Arrays.hashCode(seeds) * 0x9e3779b97f4a7c15L);
    return IntStream.range(0, count).mapToDouble(i -> (float) random.nextGaussian()).toArray();
  }

  public static double[] read(Tensor tensor) {
    double[] values = new double[(int) tensor.count()];
    tensor.copyTo(values);
    return values;
  }

  static double[] mix(double alpha, double[] a, double beta, double[] b) {
    return IntStream.range(0, a.length).mapToDouble(i -> alpha * a[i] + beta * b[i]).toArray();
  }

  static double[] times(double factor, double[] a) {
    return mix(factor, a, 0, a);
  }

  static double dot(double[] a, double[] b) {
    return IntStream.range(0, a.length).mapToDouble(i -> a[i] * b[i]).sum();
  }

  public static double[] mean(List<double[]> all) {
    return times(1.0 / all.size(), all.stream().reduce((a, b) -> mix(1, a, 1, b)).orElseThrow());
  }

  /** The pairing that docs/dev/algorithms.md describes. */
  public static double[] adasum(List<double[]> all) {
    int size = all.size();
    if (size == 1) {
      return all.get(0);
    }
    int extra = size - Integer.highestOneBit(size);
    if (extra == 0) {
      return pair(adasum(all.subList(0, size / 2)), adasum(all.subList(size / 2, size)));
    }
    List<double[]> fewer = new ArrayList<>();
    for (int i = 0; i < extra; i++) {
      fewer.add(pair(all.get(2 * i), all.get(2 * i + 1)));
    }
    fewer.addAll(all.subList(2 * extra, size));
    return adasum(fewer);
  }

  /** Adasum of each tensor by itself, where a rank's tensors lie end to end. */
  public static double[] adasum(List<double[]> all, int[] counts) {
    double[] result = new double[all.get(0).length];
    for (int i = 0, start = 0; i < counts.length; start += counts[i++]) {
      int from = start;
      int to = start + counts[i];
      double[] tensor = adasum(all.stream().map(a -> Arrays.copyOfRange(a, from, to)).toList());
      System.arraycopy(tensor, 0, result, start, counts[i]);
    }
    return result;
  }

  private static double[] pair(double[] a, double[] b) {
    return mix(
        dot(a, a) == 0 ? 1 : 1 - dot(a, b) / (2 * dot(a, a)),
        a,
        dot(b, b) == 0 ? 1 : 1 - dot(a, b) / (2 * dot(b, b)),
        b);
  }
}
