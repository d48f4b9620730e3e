package io.gradring.gradient.sync;

import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.ParameterLayout;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/** Which gradients of one backward pass are ready. */
public final class BackwardPass {
  final long examples;

  /** The examples of the whole step on all ranks, if the caller knows them. */
  final OptionalLong stepExamples;

  private final ParameterLayout layout;
  private final boolean[] ready;
  private final int[] readyInBucket;
  private boolean untouched = true;

  public BackwardPass(ParameterLayout layout, long examples, OptionalLong stepExamples) {
    this.stepExamples = stepExamples;
    this.examples = examples;
    this.layout = layout;
    this.ready = new boolean[layout.names.size()];
    this.readyInBucket = new int[layout.buckets.size()];
  }

  public boolean isUntouched() {
    return untouched;
  }

  public boolean isReady(int parameter) {
    return ready[parameter];
  }

  boolean isReady(Bucket bucket) {
    return readyInBucket[bucket.index()] == bucket.names().size();
  }

  public void mark(int parameter) {
    untouched = false;
    ready[parameter] = true;
    readyInBucket[layout.bucketOf(parameter)]++;
  }

  public List<String> missing() {
    return IntStream.range(0, ready.length)
        .filter(parameter -> !ready[parameter])
        .mapToObj(layout.names::get)
        .toList();
  }
}
