package io.gradring.gradient;

import io.gradring.Op;
import io.gradring.Tensor;
import java.util.Optional;
import java.util.function.UnaryOperator;

/**
 * SINGA's partial update: each rank steps by its own gradient, and one group of the weights is then
 * averaged. Ranks count by their share of the step's examples, so one that is out of data does not
 * hold the others back with its old weights.
 */
final class PartialUpdate implements Scheme {
  private final Workspace space;
  private final Plan plan;
  private final Moments moments;
  private final long groups;
  private boolean apart;
  private double lastShare;

  PartialUpdate(Workspace space, Moments moments) {
    this.space = space;
    this.plan = space.plan;
    this.moments = moments;
    this.groups = (long) plan.compression().amount;
  }

  @Override
  public boolean overlaps() {
    return false;
  }

  @Override
  public void send(Bucket bucket, Census census, Clock clock) {}

  @Override
  public Optional<Step> conclude(Census census, Clock clock) {
    double scale = plan.preScale() * plan.postScale();
    double ownNorm = scale * Math.sqrt(space.squaredNorm(space.gradients));
    double[] square = {census.share() * ownNorm * ownNorm};
    space.communicator.allReduce(square, Op.SUM);
    double norm = Math.sqrt(square[0]);
    if (!Double.isFinite(norm)) {
      return Optional.of(new Step(Step.Outcome.SKIPPED, census.all(), norm));
    }
    if (census.mine() > 0) {
      space.kernels.scale(scale * plan.clipFactor(ownNorm), space.gradients);
      space.state.decide(clock);
      moments.descend(
          moments.rateAt(clock), UnaryOperator.identity(), space.gradients, space.weights());
    }
    apart = true;
    lastShare = census.share();
    average(Workspace.part(space.weights(), clock.applied() % groups, groups));
    return Optional.of(new Step(Step.Outcome.APPLIED, census.all(), norm));
  }

  @Override
  public void reunite() {
    if (apart) {
      average(space.weights());
      apart = false;
    }
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.putAll(moments.tensors);
  }

  private void average(Tensor weights) {
    space.kernels.scale(lastShare, weights);
    space.communicator.allReduce(weights, Op.SUM);
  }
}
