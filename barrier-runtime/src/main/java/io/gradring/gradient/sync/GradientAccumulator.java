package io.gradring.gradient.sync;

import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import org.jspecify.annotations.Nullable;

/** Turns the gradients of a step's passes on this rank into their mean over its examples. */
final class GradientAccumulator {
  private final GradientBuffers buffers;
  private final @Nullable Tensor sums;
  private int passes;
  private long examples;

  GradientAccumulator(GradientBuffers buffers, StepConfig config) {
    this.buffers = buffers;
    this.sums = config.passesPerStep() > 1 ? buffers.perParameter() : null;
  }

  int passes() {
    return passes;
  }

  long examples() {
    return examples;
  }

  /** Sets aside the gradients of a pass that is not the step's last. */
  void add(long passExamples) {
    if (sums != null && passExamples > 0) {
      buffers.kernels.combine(
          (double) passExamples, buffers.gradients, examples == 0 ? 0 : 1, sums);
    }
    passes++;
    examples += passExamples;
  }

  /** Replaces the last pass's gradients with the mean. Those of no examples are never read. */
  void mean(Bucket bucket, long passExamples) {
    Tensor gradients = bucket.in(buffers.gradients);
    double all = (double) (examples + passExamples);
    if (sums != null && examples > 0) {
      buffers.kernels.combine(1 / all, bucket.in(sums), (double) passExamples / all, gradients);
    } else if (passExamples == 0) {
      buffers.kernels.fill(gradients, 0);
    }
  }

  void clear() {
    passes = 0;
    examples = 0;
  }
}
