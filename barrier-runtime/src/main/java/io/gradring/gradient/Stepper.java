package io.gradring.gradient;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Routines;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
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
  private final StatedExamples stated = new StatedExamples();
  private Clock clock = new Clock(0, 0);

  /** How the last pass ended; null where the device has decided that, or before the first. */
  private @Nullable Step last;

  private long lastExamples;
  private long nonFiniteOnHost;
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

  /** The last bucket has nothing left to overlap with, so it spares itself the change of stream. */
  void startReadyBuckets(Pass pass) {
    while (isLast()
        && scheme.overlaps()
        && started < buckets.size() - 1
        && pass.isReady(buckets.get(started))) {
      Bucket bucket = buckets.get(started++);
      Runnable send = () -> send(bucket, pass);
      inFlight =
          pass.stepExamples.isPresent() && scheme.neverWaits()
              ? routines.fork(bucket, send)
              : routines.defer(bucket, send);
    }
  }

  void end(Pass pass) {
    if (isLast()) {
      complete(pass);
    } else {
      accumulator.add(pass.examples);
      last = new Step(Step.Outcome.ACCUMULATED, 0, 0);
    }
  }

  /** Waits for the device if it decided the step. Empty before the first pass has ended. */
  Optional<Step> lastStep() {
    if (last == null && lastExamples > 0) {
      double norm = space.state.norm();
      last =
          new Step(
              Double.isFinite(norm) ? Step.Outcome.APPLIED : Step.Outcome.SKIPPED,
              lastExamples,
              norm);
    }
    return Optional.ofNullable(last);
  }

  long nonFiniteSteps() {
    return nonFiniteOnHost + space.state.skipped();
  }

  /** Takes a step with no further pass, unless no rank has any left to report. */
  Optional<Step> standBy() {
    Pass none = new Pass(space.layout, 0, OptionalLong.empty());
    Census taken =
        routines.call(
            "The wait for ranks that still have data", () -> census(none, !isBetweenSteps()));
    if (taken.active() > 0) {
      complete(none);
      return lastStep();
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
              counts.copyFrom(new long[] {clock.steps(), clock.applied() - space.state.skipped()});
            },
            () -> {
              long[] restored = new long[2];
              counts.copyTo(restored);
              clock = new Clock(restored[0], restored[1]);
              space.state.clear();
              last = null;
              lastExamples = 0;
              nonFiniteOnHost = 0;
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
    routines.join();
    CompletableFuture<Void> unused = inFlight.whenComplete((done, failure) -> space.close());
  }

  private boolean isLast() {
    return accumulator.passes() == space.plan.passesPerStep() - 1;
  }

  private void complete(Pass pass) {
    List<Bucket> rest = buckets.subList(started, buckets.size());
    if (!scheme.overlaps()) {
      rest.forEach(bucket -> accumulator.mean(bucket, pass.examples));
    }
    routines.join();
    rest.forEach(bucket -> routines.queue(bucket, () -> send(bucket, pass)));
    Census taken = census(pass, true);
    lastExamples = taken.all();
    if (taken.all() == 0) {
      last = new Step(Step.Outcome.SKIPPED, 0, 0);
    } else {
      last =
          routines
              .call("The end of a gradient step", () -> scheme.conclude(taken, clock))
              .orElse(null);
    }
    nonFiniteOnHost += last != null && !Double.isFinite(last.norm()) ? 1 : 0;
    clock = clock.after(last != null && last.outcome() == Step.Outcome.SKIPPED);
    census = null;
    started = 0;
    accumulator.clear();
  }

  private void send(Bucket bucket, Pass pass) {
    Census taken = census(pass, true);
    if (scheme.overlaps()) {
      accumulator.mean(bucket, pass.examples);
    }
    if (taken.all() > 0) {
      scheme.send(bucket, taken, clock);
    }
  }

  private Census census(Pass pass, boolean active) {
    if (census == null) {
      long mine = accumulator.examples() + pass.examples;
      census =
          pass.stepExamples.isPresent()
              ? stated.add(mine, pass.stepExamples.getAsLong())
              : Census.take(space.communicator, mine, active);
    }
    return census;
  }

  private void reunite() {
    routines.run("The count of the steps' examples", () -> stated.check(space.communicator));
    routines.run("The average of the ranks' weights", scheme::reunite);
  }
}
