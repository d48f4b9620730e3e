package io.gradring.gradient.buffer;

import io.gradring.Tensor;
import java.util.List;

/**
 * Neighbouring parameters that are reduced in one call.
 *
 * @param ends where each parameter ends, from the bucket's start
 */
@SuppressWarnings("ArrayRecordComponent")
public record Bucket(int index, long start, long[] ends, List<String> names) {
  long count() {
    return ends[ends.length - 1];
  }

  /** This bucket's part of a tensor that holds all parameters. */
  public Tensor in(Tensor all) {
    return all.slice(start, count());
  }

  @Override
  public String toString() {
    return "The reduction of "
        + (names.size() == 1
            ? "the gradient " + names.get(0)
            : "the gradients " + names.get(0) + " to " + names.get(names.size() - 1));
  }
}
