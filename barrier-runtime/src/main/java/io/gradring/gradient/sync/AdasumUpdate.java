package io.gradring.gradient.sync;

import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.compress.BucketReducer;
import io.gradring.gradient.optimizer.OptimizerState;
import io.gradring.gradient.optimizer.StateBackup;
import io.gradring.gradient.optimizer.StepCounts;
import io.gradring.gradient.optimizer.StepDecision;
import java.util.Optional;

/**
 * The Adasum form of an optimizer: each rank works out an update from its own gradient and moments,
 * and the updates are combined. Adasum commutes with scaling, so the learning rate comes last,
 * which keeps updates within the range of float16.
 */
public final class AdasumUpdate implements UpdateStrategy {
  private final GradientBuffers buffers;
  private final StepDecision decision;
  private final StepConfig config;
  private final OptimizerState optimizer;
  private final BucketReducer reducer;
  private final StateBackup backup;
  private final Tensor updates;
  private double clipFactor = 1;

  public AdasumUpdate(
      GradientBuffers buffers,
      StepConfig config,
      StepDecision decision,
      OptimizerState optimizer,
      BucketReducer reducer) {
    this.decision = decision;
    this.buffers = buffers;
    this.config = config;
    this.optimizer = optimizer;
    this.reducer = reducer;
    this.backup = new StateBackup(buffers, decision, optimizer.moments.values());
    this.updates = buffers.perParameter();
  }

  /** Clipping needs the whole gradient before the optimizer sees any of it. */
  @Override
  public boolean overlaps() {
    return Double.isInfinite(config.clipNorm());
  }

  @Override
  public void send(Bucket bucket, ExampleCounts examples, StepCounts counts) {
    double scale = config.preScale() * config.postScale();
    if (bucket.index() == 0 && !overlaps()) {
      clipFactor = config.clipFactor(scale * Math.sqrt(buffers.squaredNorm(buffers.gradients)));
    }
    if (bucket.index() == 0) {
      decision.decide(counts);
    }
    backup.keep(bucket);
    buffers.kernels.fill(bucket.in(updates), 0);
    if (examples.mine() > 0) {
      buffers.kernels.scale(scale * clipFactor, bucket.in(buffers.gradients));
      optimizer.descend(1, bucket::in, buffers.gradients, updates);
    }
    reducer.reduce(bucket, 1, bucket.in(updates));
  }

  @Override
  public Optional<StepResult> endStep(ExampleCounts examples, StepCounts counts) {
    double[] square = {
      examples.share() * buffers.squaredNorm(buffers.gradients) / (clipFactor * clipFactor)
    };
    buffers.communicator.allReduce(square, Op.SUM);
    double norm = Math.sqrt(square[0]);
    if (!Double.isFinite(norm + buffers.squaredNormTogether(updates))) {
      backup.rollBack();
      return Optional.of(new StepResult(false, examples.all(), norm));
    }
    buffers.kernels.combine(optimizer.rateAt(counts), updates, 1, buffers.weights());
    return Optional.of(new StepResult(true, examples.all(), norm));
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.putAll(optimizer.moments);
  }
}
