package io.gradring.gradient;

import io.gradring.Op;
import io.gradring.Tensor;
import java.util.Optional;

/**
 * The Adasum form of an optimizer: each rank works out an update from its own gradient and moments,
 * and the updates are combined. Adasum commutes with scaling, so the learning rate comes last,
 * which keeps updates within the range of float16.
 */
final class CombinedUpdates implements Scheme {
  private final Workspace space;
  private final Plan plan;
  private final Moments moments;
  private final Exchange exchange;
  private final Undo undo;
  private final Tensor updates;
  private double clipFactor = 1;

  CombinedUpdates(Workspace space, Moments moments) {
    this.space = space;
    this.plan = space.plan;
    this.moments = moments;
    this.exchange = Exchange.of(space);
    this.undo = new Undo(space, moments.tensors.values());
    this.updates = space.perParameter();
  }

  /** Clipping needs the whole gradient before the optimizer sees any of it. */
  @Override
  public boolean overlaps() {
    return Double.isInfinite(plan.clipNorm());
  }

  @Override
  public void send(Bucket bucket, Census census, Clock clock) {
    double scale = plan.preScale() * plan.postScale();
    if (bucket.index() == 0 && !overlaps()) {
      clipFactor = plan.clipFactor(scale * Math.sqrt(space.squaredNorm(space.gradients)));
    }
    if (bucket.index() == 0) {
      space.state.decide(clock);
    }
    undo.keep(bucket);
    space.kernels.fill(bucket.in(updates), 0);
    if (census.mine() > 0) {
      space.kernels.scale(scale * clipFactor, bucket.in(space.gradients));
      moments.descend(1, bucket::in, space.gradients, updates);
    }
    exchange.reduce(bucket, 1, bucket.in(updates));
  }

  @Override
  public Optional<Step> conclude(Census census, Clock clock) {
    double[] square = {
      census.share() * space.squaredNorm(space.gradients) / (clipFactor * clipFactor)
    };
    space.communicator.allReduce(square, Op.SUM);
    double norm = Math.sqrt(square[0]);
    if (!Double.isFinite(norm + space.squaredNormTogether(updates))) {
      undo.rollBack();
      return Optional.of(new Step(Step.Outcome.SKIPPED, census.all(), norm));
    }
    space.kernels.combine(moments.rateAt(clock), updates, 1, space.weights());
    return Optional.of(new Step(Step.Outcome.APPLIED, census.all(), norm));
  }

  @Override
  public void declare(SavedState state) {
    state.perRank.putAll(moments.tensors);
  }
}
