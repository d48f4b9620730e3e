package io.gradring.gradient;

import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/** Which gradients of one backward pass are ready. */
final class Pass {
  final long examples;

  /** Those of the whole step on all ranks, if the caller knows them. */
  final OptionalLong stepExamples;

  private final Layout layout;
  private final boolean[] ready;
  private final int[] readyInBucket;
  private boolean untouched = true;

  Pass(Layout layout, long examples, OptionalLong stepExamples) {
    this.stepExamples = stepExamples;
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
