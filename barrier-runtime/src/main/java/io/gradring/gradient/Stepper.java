package io.gradring.gradient;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Routines;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Takes steps: a census, the buckets, a conclusion. Buckets go in the order of their numbers,
 * whenever they become ready, so the ranks' calls match without any negotiation.
 */
final class Stepper {
  private final Workspace space;
  private final List<Bucket> buckets;
  private final Routines routines;
  private final Accumulator accumulator;
  private final Scheme scheme;
  private Clock clock = new Clock(0, 0);
  private int started;
  private CompletableFuture<Void> inFlight = CompletableFuture.completedFuture(null);

  /** Touched only in routines, which run one at a time. */
  private @Nullable Census census;

  Stepper(Workspace space) {
    this.space = space;
    this.buckets = space.layout.buckets;
    this.routines = Routines.of(space.communicator);
    this.accumulator = new Accumulator(space);
    this.scheme = Scheme.of(space);
  }

  long steps() {
    return clock.steps();
  }

  boolean isBetweenSteps() {
    return accumulator.passes() == 0;
  }

  /** The last bucket has nothing left to overlap with, so it spares itself the change of thread. */
  void startReadyBuckets(Pass pass) {
    while (isLast()
        && scheme.overlaps()
        && started < buckets.size() - 1
        && pass.isReady(buckets.get(started))) {
      Bucket bucket = buckets.get(started++);
      inFlight = routines.defer(bucket, () -> send(bucket, pass.examples));
    }
  }

  Step end(Pass pass) {
    if (isLast()) {
      return complete(pass.examples);
    }
    accumulator.add(pass.examples);
    return new Step(Step.Outcome.ACCUMULATED, 0, 0);
  }

  /** Takes a step with no further pass, unless no rank has any left to report. */
  Optional<Step> standBy() {
    Census taken =
        routines.call(
            "The wait for ranks that still have data", () -> census(0, !isBetweenSteps()));
    if (taken.active() > 0) {
      return Optional.of(complete(0));
    }
    census = null;
    reunite();
    return Optional.empty();
  }

  SavedState savedState(Runnable checkBetweenSteps) {
    boolean withWeights = space.hasWeights();
    Tensor counts = space.tensor(DataType.INT64, 2);
    SavedState state =
        new SavedState(
            () -> {
              checkBetweenSteps.run();
              if (space.hasWeights() && !withWeights) {
                throw new IllegalStateException(
                    "Cannot save a checkpoint without the weights: call weights() before"
                        + " include()");
              }
              reunite();
              counts.copyFrom(new long[] {clock.steps(), clock.applied()});
            },
            () -> {
              long[] restored = new long[2];
              counts.copyTo(restored);
              clock = new Clock(restored[0], restored[1]);
            });
    state.shared.put("steps", counts);
    if (withWeights) {
      state.shared.put("weights", space.weights());
    }
    scheme.declare(state);
    return state;
  }

  /** Buckets still under way must not fail on closed memory, and hide why the worker left. */
  void close() {
    CompletableFuture<Void> unused = inFlight.whenComplete((done, failure) -> space.close());
  }

  private boolean isLast() {
    return accumulator.passes() == space.plan.passesPerStep() - 1;
  }

  private Step complete(long passExamples) {
    List<Bucket> rest = buckets.subList(started, buckets.size());
    if (!scheme.overlaps()) {
      rest.forEach(bucket -> accumulator.mean(bucket, passExamples));
    }
    rest.forEach(bucket -> routines.run(bucket, () -> send(bucket, passExamples)));
    Census taken = census(passExamples, true);
    Step step =
        taken.all() == 0
            ? new Step(Step.Outcome.SKIPPED, 0, 0)
            : routines.call("The end of a gradient step", () -> scheme.conclude(taken, clock));
    clock = clock.after(step);
    census = null;
    started = 0;
    accumulator.clear();
    return step;
  }

  private void send(Bucket bucket, long passExamples) {
    Census taken = census(passExamples, true);
    if (scheme.overlaps()) {
      accumulator.mean(bucket, passExamples);
    }
    if (taken.all() > 0) {
      scheme.send(bucket, taken, clock);
    }
  }

  private Census census(long passExamples, boolean active) {
    if (census == null) {
      census = Census.take(space.communicator, accumulator.examples() + passExamples, active);
    }
    return census;
  }

  private void reunite() {
    routines.run("The average of the ranks' weights", scheme::reunite);
  }
}
