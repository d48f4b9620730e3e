package io.gradring.gradient;

import io.gradring.Tensor;
import org.jspecify.annotations.Nullable;

/** Turns the gradients of a step's passes on this rank into their mean over its examples. */
final class Accumulator {
  private final Workspace space;
  private final @Nullable Tensor sums;
  private int passes;
  private long examples;

  Accumulator(Workspace space) {
    this.space = space;
    this.sums = space.plan.passesPerStep() > 1 ? space.perParameter() : null;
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
      space.kernels.combine((double) passExamples, space.gradients, examples == 0 ? 0 : 1, sums);
    }
    passes++;
    examples += passExamples;
  }

  /** Replaces the last pass's gradients with the mean. Those of no examples are never read. */
  void mean(Bucket bucket, long passExamples) {
    Tensor gradients = bucket.in(space.gradients);
    double all = (double) (examples + passExamples);
    if (sums != null && examples > 0) {
      space.kernels.combine(1 / all, bucket.in(sums), (double) passExamples / all, gradients);
    } else if (passExamples == 0) {
      space.kernels.fill(gradients, 0);
    }
  }

  void clear() {
    passes = 0;
    examples = 0;
  }
}
