package io.gradring.gradient.buffer;

import io.gradring.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Where the parameters lie: end to end in the order of their declaration. Buckets are numbered from
 * the last parameter down, the order in which a backward pass fills them.
 */
public final class ParameterLayout {
  public final List<String> names;
  public final List<Bucket> buckets = new ArrayList<>();

  private final Map<String, Integer> indices = new HashMap<>();
  private final long[] starts;
  private final int[] bucketOf;

  /** A parameter of more than {@code bucketElements} has a bucket to itself. */
  public ParameterLayout(Map<String, Long> counts, long bucketElements) {
    names = List.copyOf(counts.keySet());
    starts = new long[names.size() + 1];
    bucketOf = new int[names.size()];
    counts.forEach(
        (name, count) -> {
          int index = indices.size();
          indices.put(name, index);
          starts[index + 1] = Math.addExact(starts[index], count);
        });
    for (int end = names.size(); end > 0; ) {
      int first = end - 1;
      while (first > 0 && starts[end] - starts[first - 1] <= bucketElements) {
        first--;
      }
      addBucket(first, end);
      end = first;
    }
  }

  public long count() {
    return starts[names.size()];
  }

  public int indexOf(String name) {
    Integer index = indices.get(name);
    if (index == null) {
      throw new IllegalArgumentException(
          "Cannot find a parameter '" + name + "' among " + abridged(names));
    }
    return index;
  }

  public int bucketOf(int parameter) {
    return bucketOf[parameter];
  }

  public Tensor slice(Tensor all, int parameter) {
    return all.slice(starts[parameter], starts[parameter + 1] - starts[parameter]);
  }

  public static String abridged(List<String> names) {
    int shown = Math.min(names.size(), 6);
    return String.join(", ", names.subList(0, shown))
        + (shown == names.size() ? "" : " and " + (names.size() - shown) + " more");
  }

  private void addBucket(int first, int end) {
    long[] ends =
        IntStream.range(first, end).mapToLong(i -> starts[i + 1] - starts[first]).toArray();
    Arrays.fill(bucketOf, first, end, buckets.size());
    buckets.add(new Bucket(buckets.size(), starts[first], ends, names.subList(first, end)));
  }
}
