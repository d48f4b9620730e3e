package io.gradring.gradient.sync;

import io.gradring.Op;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.compress.BucketReducer;
import io.gradring.gradient.optimizer.OptimizerState;
import io.gradring.gradient.optimizer.StepCounts;
import io.gradring.gradient.optimizer.StepDecision;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The gradients are reduced, and every rank then takes the same step. */
public final class AllReduceUpdate implements UpdateStrategy {
  private final GradientBuffers buffers;
  private final StepDecision decision;
  private final StepConfig config;
  private final BucketReducer reducer;
  private final @Nullable OptimizerState optimizer;

  public AllReduceUpdate(
      GradientBuffers buffers,
      StepConfig config,
      StepDecision decision,
      @Nullable OptimizerState optimizer,
      BucketReducer reducer) {
    this.decision = decision;
    this.buffers = buffers;
    this.config = config;
    this.reducer = reducer;
    this.optimizer = optimizer;
  }

  @Override
  public boolean overlaps() {
    return true;
  }

  @Override
  public void send(Bucket bucket, ExampleCounts examples, StepCounts counts) {
    double weight =
        switch (config.op()) {
          case AVERAGE -> examples.share();
          case SUM -> (double) examples.mine();
          default -> 1;
        };
    reducer.reduce(bucket, config.preScale() * weight, bucket.in(buffers.gradients));
  }

  @Override
  public boolean neverWaits() {
    return reducer.neverWaits() && config.op() != Op.ADASUM;
  }

  @Override
  public Optional<StepResult> endStep(ExampleCounts examples, StepCounts counts) {
    buffers.sumSquaresTogether(buffers.gradients, decision.square());
    decision.decide(counts);
    reducer.rollBackIfSkipped();
    decision.clip(buffers.gradients);
    if (optimizer != null) {
      optimizer.descend(
          optimizer.rateAt(counts), UnaryOperator.identity(), buffers.gradients, buffers.weights());
    }
    return Optional.empty();
  }

  @Override
  public void declare(SavedState state) {
    reducer.declare(state);
    if (optimizer != null) {
      state.shared.putAll(optimizer.moments);
    }
  }
}
