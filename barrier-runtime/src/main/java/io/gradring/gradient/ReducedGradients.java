package io.gradring.gradient;

import io.gradring.Op;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The gradients are reduced, and every rank then takes the same step. */
final class ReducedGradients implements Scheme {
  private final Workspace space;
  private final Plan plan;
  private final Exchange exchange;
  private final @Nullable Moments moments;

  ReducedGradients(Workspace space, @Nullable Moments moments) {
    this.space = space;
    this.plan = space.plan;
    this.exchange = Exchange.of(space);
    this.moments = moments;
  }

  @Override
  public boolean overlaps() {
    return true;
  }

  @Override
  public void send(Bucket bucket, Census census, Clock clock) {
    double weight =
        switch (plan.op()) {
          case AVERAGE -> census.share();
          case SUM -> (double) census.mine();
          default -> 1;
        };
    exchange.reduce(bucket, plan.preScale() * weight, bucket.in(space.gradients));
  }

  @Override
  public boolean neverWaits() {
    return exchange.neverWaits() && plan.op() != Op.ADASUM;
  }

  @Override
  public Optional<Step> conclude(Census census, Clock clock) {
    space.sumSquaresTogether(space.gradients, space.state.square());
    space.state.decide(clock);
    exchange.rollBackIfSkipped();
    if (plan.postScale() != 1 || Double.isFinite(plan.clipNorm())) {
      space.state.kernels.clip(space.gradients);
    }
    if (moments != null) {
      moments.descend(
          moments.rateAt(clock), UnaryOperator.identity(), space.gradients, space.weights());
    }
    return Optional.empty();
  }

  @Override
  public void declare(SavedState state) {
    exchange.declare(state);
    if (moments != null) {
      state.shared.putAll(moments.tensors);
    }
  }
}
