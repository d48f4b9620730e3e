package io.gradring.gradient.sync;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.CallScheduler;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.optimizer.StepCounts;
import io.gradring.gradient.optimizer.StepDecision;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Takes steps: the count of examples, the buckets, and the update. Buckets go in the order of their
 * numbers, whenever they become ready, so the ranks' calls match without any negotiation.
 */
public final class StepRunner {
  private final GradientBuffers buffers;
  private final List<Bucket> buckets;
  private final StepConfig config;
  private final StepDecision decision;
  private final CallScheduler scheduler;
  private final GradientAccumulator accumulator;
  private final UpdateStrategy strategy;
  private final StatedExamples stated = new StatedExamples();
  private StepCounts counts = new StepCounts(0, 0);

  /** How the last step ended; null where the device has decided that, or before the first. */
  private @Nullable StepResult last;

  private long lastExamples;
  private long nonFiniteOnHost;
  private int started;
  private CompletableFuture<Void> inFlight = CompletableFuture.completedFuture(null);

  /** Touched only in calls, which run one at a time. */
  private @Nullable ExampleCounts examples;

  public StepRunner(
      GradientBuffers buffers, StepConfig config, StepDecision decision, UpdateStrategy strategy) {
    this.config = config;
    this.decision = decision;
    this.buffers = buffers;
    this.buckets = buffers.layout.buckets;
    this.scheduler = buffers.communicator.scheduler();
    this.accumulator = new GradientAccumulator(buffers, config);
    this.strategy = strategy;
  }

  public long steps() {
    return counts.steps();
  }

  public boolean isBetweenSteps() {
    return accumulator.passes() == 0;
  }

  /** The last bucket has nothing left to overlap with, so it spares itself the change of stream. */
  public void startReadyBuckets(BackwardPass pass) {
    while (isLastPass()
        && strategy.overlaps()
        && started < buckets.size() - 1
        && pass.isReady(buckets.get(started))) {
      Bucket bucket = buckets.get(started++);
      boolean mayWait = pass.stepExamples.isEmpty() || !strategy.neverWaits();
      inFlight = scheduler.fork(bucket, mayWait, () -> send(bucket, pass));
    }
  }

  public void end(BackwardPass pass) {
    if (isLastPass()) {
      complete(pass);
    } else {
      accumulator.add(pass.examples);
    }
  }

  /** Waits for the device if it decided the step. Empty before the first step has ended. */
  public Optional<StepResult> lastStep() {
    if (last == null && lastExamples > 0) {
      double norm = decision.norm();
      last = new StepResult(Double.isFinite(norm), lastExamples, norm);
    }
    return Optional.ofNullable(last);
  }

  public long nonFiniteSteps() {
    return nonFiniteOnHost + decision.skipped();
  }

  /** Takes a step with no further pass, unless no rank has any left to report. */
  public Optional<StepResult> stepWithoutData() {
    BackwardPass none = new BackwardPass(buffers.layout, 0, OptionalLong.empty());
    ExampleCounts taken =
        scheduler.blocking(
            "The wait for ranks that still have data",
            () -> countExamples(none, !isBetweenSteps()));
    if (taken.active() > 0) {
      complete(none);
      return lastStep();
    }
    examples = null;
    checkAndAverage();
    return Optional.empty();
  }

  public SavedState savedState(Runnable checkBetweenSteps) {
    boolean withWeights = buffers.hasWeights();
    Tensor saved = buffers.tensor(DataType.INT64, 2);
    SavedState state =
        new SavedState(
            () -> {
              checkBetweenSteps.run();
              if (buffers.hasWeights() && !withWeights) {
                throw new IllegalStateException(
                    "Cannot save a checkpoint without the weights: call weights() before"
                        + " include()");
              }
              checkAndAverage();
              saved.copyFrom(new long[] {counts.steps(), counts.applied() - decision.skipped()});
            },
            () -> {
              long[] restored = new long[2];
              saved.copyTo(restored);
              counts = new StepCounts(restored[0], restored[1]);
              decision.clear();
              last = null;
              lastExamples = 0;
              nonFiniteOnHost = 0;
            });
    state.shared.put("steps", saved);
    if (withWeights) {
      state.shared.put("weights", buffers.weights());
    }
    strategy.declare(state);
    return state;
  }

  /** Buckets still under way must not fail on closed memory, and hide why the worker left. */
  public void close() {
    scheduler.join();
    CompletableFuture<Void> unused = inFlight.whenComplete((done, failure) -> buffers.close());
  }

  private boolean isLastPass() {
    return accumulator.passes() == config.passesPerStep() - 1;
  }

  private void complete(BackwardPass pass) {
    List<Bucket> rest = buckets.subList(started, buckets.size());
    if (!strategy.overlaps()) {
      rest.forEach(bucket -> accumulator.mean(bucket, pass.examples));
    }
    scheduler.join();
    rest.forEach(bucket -> scheduler.onStream(bucket, () -> send(bucket, pass)));
    ExampleCounts taken = countExamples(pass, true);
    lastExamples = taken.all();
    if (taken.all() == 0) {
      last = new StepResult(false, 0, 0);
    } else {
      last =
          scheduler
              .blocking("The end of a gradient step", () -> strategy.endStep(taken, counts))
              .orElse(null);
    }
    nonFiniteOnHost += last != null && !Double.isFinite(last.norm()) ? 1 : 0;
    counts = counts.after(last != null && !last.applied());
    examples = null;
    started = 0;
    accumulator.clear();
  }

  private void send(Bucket bucket, BackwardPass pass) {
    ExampleCounts taken = countExamples(pass, true);
    if (strategy.overlaps()) {
      accumulator.mean(bucket, pass.examples);
    }
    if (taken.all() > 0) {
      strategy.send(bucket, taken, counts);
    }
  }

  private ExampleCounts countExamples(BackwardPass pass, boolean active) {
    if (examples == null) {
      long mine = accumulator.examples() + pass.examples;
      examples =
          pass.stepExamples.isPresent()
              ? stated.add(mine, pass.stepExamples.getAsLong())
              : ExampleCounts.take(buffers.communicator, mine, active);
    }
    return examples;
  }

  private void checkAndAverage() {
    scheduler.runBlocking(
        "The count of the steps' examples", () -> stated.check(buffers.communicator));
    scheduler.runBlocking("The average of the ranks' weights", strategy::averageWeights);
  }
}
