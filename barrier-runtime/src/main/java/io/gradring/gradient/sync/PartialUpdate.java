package io.gradring.gradient.sync;

import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.optimizer.OptimizerState;
import io.gradring.gradient.optimizer.StepCounts;
import io.gradring.gradient.optimizer.StepDecision;
import java.util.Optional;
import java.util.function.UnaryOperator;

/**
 * SINGA's partial update: each rank steps by its own gradient, and one group of the weights is then
 * averaged. Ranks count by their share of the step's examples, so one that is out of data does not
 * hold the others back with its old weights.
 */
public final class PartialUpdate implements UpdateStrategy {
  private final GradientBuffers buffers;
  private final StepDecision decision;
  private final StepConfig config;
  private final OptimizerState optimizer;
  private final long groups;
  private boolean diverged;
  private double lastShare;

  public PartialUpdate(
      GradientBuffers buffers,
      StepConfig config,
      StepDecision decision,
      OptimizerState optimizer,
      long groups) {
    this.decision = decision;
    this.buffers = buffers;
    this.config = config;
    this.optimizer = optimizer;
    this.groups = groups;
  }

  @Override
  public boolean overlaps() {
    return false;
  }

  @Override
  public void send(Bucket bucket, ExampleCounts examples, StepCounts counts) {}

  @Override
  public Optional<StepResult> endStep(ExampleCounts examples, StepCounts counts) {
    double scale = config.preScale() * config.postScale();
    double ownNorm = scale * Math.sqrt(buffers.squaredNorm(buffers.gradients));
    double[] square = {examples.share() * ownNorm * ownNorm};
    buffers.communicator.allReduce(square, Op.SUM);
    double norm = Math.sqrt(square[0]);
    if (!Double.isFinite(norm)) {
      return Optional.of(new StepResult(false, examples.all(), norm));
    }
    if (examples.mine() > 0) {
      buffers.kernels.scale(scale * config.clipFactor(ownNorm), buffers.gradients);
      decision.decide(counts);
      optimizer.descend(
          optimizer.rateAt(counts), UnaryOperator.identity(), buffers.gradients, buffers.weights());
    }
    diverged = true;
    lastShare = examples.share();
    average(GradientBuffers.part(buffers.weights(), counts.applied() % groups, groups));
    return Optional.of(new StepResult(true, examples.all(), norm));
  }

  @Override
  public void averageWeights() {
    if (diverged) {
      average(buffers.weights());
      diverged = false;
    }
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.putAll(optimizer.moments);
  }

  private void average(Tensor weights) {
    buffers.kernels.scale(lastShare, weights);
    buffers.communicator.allReduce(weights, Op.SUM);
  }
}
