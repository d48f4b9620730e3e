package io.gradring.gradient;

import java.util.List;
import java.util.stream.IntStream;

/** Which gradients of one backward pass are ready. */
final class Pass {
  final long examples;

  private final Layout layout;
  private final boolean[] ready;
  private final int[] readyInBucket;
  private boolean untouched = true;

  Pass(Layout layout, long examples) {
    this.examples = examples;
    this.layout = layout;
    this.ready = new boolean[layout.names.size()];
    this.readyInBucket = new int[layout.buckets.size()];
  }

  boolean isUntouched() {
    return untouched;
  }

  boolean isReady(int parameter) {
    return ready[parameter];
  }

  boolean isReady(Bucket bucket) {
    return readyInBucket[bucket.index()] == bucket.names().size();
  }

  void mark(int parameter) {
    untouched = false;
    ready[parameter] = true;
    readyInBucket[layout.bucketOf(parameter)]++;
  }

  List<String> missing() {
    return IntStream.range(0, ready.length)
        .filter(parameter -> !ready[parameter])
        .mapToObj(layout.names::get)
        .toList();
  }
}
