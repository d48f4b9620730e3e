package io.gradring.ml.perceptron;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.core.Kernels;
import io.gradring.core.Progress;
import io.gradring.gradient.Checkpoints;
import io.gradring.gradient.GradientSync;
import java.io.Serializable;
import java.math.BigDecimal;
import org.jspecify.annotations.Nullable;

/** One rank's part in data-parallel mini-batch training. */
public final class Training {
  /** The mean loss and the share of right guesses, over all ranks' rows. */
  public record Score(double loss, double accuracy) implements Serializable {}

  /** {@code examples} counts every row of every step that this attempt took. */
  public record Effort(long firstStep, long examples, double seconds) implements Serializable {}

  /**
   * Where checkpoints go, and how often: 0 steps means after each epoch.
   *
   * @param data tells the training data from other data
   */
  public record Saving(String folder, long everySteps, String data) implements Serializable {}

  private final Communicator communicator;
  private final Kernels kernels;
  private final Recipe recipe;
  private final Batches batches;
  private final Perceptron model;
  private final GradientSync sync;

  public Training(Communicator communicator, Recipe recipe, Examples examples) {
    this.communicator = communicator;
    this.kernels = Kernels.of(communicator);
    this.recipe = recipe;
    this.batches = new Batches(communicator, examples, recipe);
    GradientSync.Builder builder =
        GradientSync.on(communicator)
            .reduce(recipe.reduce())
            .compression(recipe.compression())
            .optimizer(recipe.optimizer(recipe.epochs() * batches.perEpoch()));
    Perceptron.parameters(recipe.widths()).forEach(builder::parameter);
    this.sync = builder.build();
    this.model =
        new Perceptron(
            communicator, recipe.widths(), sync.weights(), sync.gradients(), batches.mostRows());
    model.initialise(recipe.seed());
  }

  /** Resumes from the newest checkpoint, if {@code saving} names a folder that has one. */
  public Effort run(@Nullable Saving saving) {
    long steps = recipe.epochs() * batches.perEpoch();
    Checkpoints checkpoints = saving == null ? null : checkpoints(saving);
    long first =
        checkpoints == null ? 0 : checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
    long saveEvery =
        saving == null || saving.everySteps() == 0 ? batches.perEpoch() : saving.everySteps();
    communicator.barrier();
    long began = System.nanoTime();
    long examples = 0;
    long unreported = 0;
    for (long step = first; step < steps; step++) {

      Examples batch = batches.batch(step);
      sync.begin(batch.rows());
      model.differentiate(
          batch.features(), batch.labels(), 1.0 / Math.max(1, batch.rows()), sync::ready);
      long rows = sync.end().examples();
      examples += rows;
      unreported += rows;
      if ((step + 1) % batches.perEpoch() == 0) {
        double loss = takeScore(unreported).loss();
        unreported = 0;
        if (communicator.rank() == 0) {
          new Progress(
                  (step + 1) / batches.perEpoch(),
                  recipe.epochs(),
                  loss,
                  (double) examples / secondsSince(began))
              .report(communicator);
        }
      }
      if (checkpoints != null && ((step + 1) % saveEvery == 0 || step + 1 == steps)) {
        checkpoints.save(step + 1);
      }
    }
    sync.finish();
    return new Effort(first, examples, secondsSince(began));
  }

  public Score score(Examples examples) {
    for (int first = 0; first < examples.rows(); first += batches.mostRows()) {
      Examples slice = examples.slice(first, Math.min(batches.mostRows(), examples.rows() - first));
      model.evaluate(slice.features(), slice.labels());
    }
    long[] rows = {examples.rows()};
    communicator.allReduce(rows, Op.SUM);
    return takeScore(rows[0]);
  }

  public float[] weights() {
    float[] weights = new float[(int) sync.weights().count()];
    sync.weights().copyTo(weights);
    return weights;
  }

  private Checkpoints checkpoints(Saving saving) {
    return Checkpoints.in(communicator, saving.folder())
        .describe("model", "perceptron")
        .describe("layers", recipe.layers().toString())
        .describe("epochs", Integer.toString(recipe.epochs()))
        .describe("batch size", Integer.toString(recipe.batchSize()))
        .describe("learning rate", BigDecimal.valueOf(recipe.learningRate()).toPlainString())
        .describe("seed", Long.toString(recipe.seed()))
        .describe("data", saving.data())
        .describe("compression", recipe.compression().toString())
        .include("model", sync);
  }

  private Score takeScore(long rows) {
    double[] totals = new double[2];
    communicator.allReduce(model.totals(), Op.SUM);
    model.totals().copyTo(totals);
    kernels.fill(model.totals(), 0);
    if (!Double.isFinite(totals[0])) {
      throw new ArithmeticException("the loss is " + totals[0] + ". Lower the learning rate");
    }
    return new Score(totals[0] / (double) rows, totals[1] / (double) rows);
  }

  private static double secondsSince(long nanos) {
    return (double) (System.nanoTime() - nanos) / 1e9;
  }
}
