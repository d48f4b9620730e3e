package io.gradring.djl;

import ai.djl.Model;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingConfig;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.Dataset;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.listener.TrainingListenerAdapter;
import ai.djl.translate.TranslateException;
import io.gradring.Communicator;
import io.gradring.gradient.GradientSync;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Turns the calls that a DJL program makes on its trainer into those of a {@link ModelReplica}. */
final class SynchronisedTrainer extends Trainer {
  private final Communicator comm;
  private final TrainingConfig config;
  private final Consumer<GradientSync.Builder> options;
  private @Nullable ModelReplica replica;
  private long examplesSinceStep;
  private long steps;
  private boolean epochFinished;

  private SynchronisedTrainer(
      Communicator comm,
      Model model,
      TrainingConfig config,
      Consumer<GradientSync.Builder> options) {
    super(model, config);
    this.comm = comm;
    this.config = config;
    this.options = options;
  }

  static Trainer create(
      Communicator comm,
      Model model,
      TrainingConfig config,
      Consumer<GradientSync.Builder> options) {
    List<TrainingListener> listeners = new ArrayList<>(config.getTrainingListeners());
    // First, so that a listener that saves the model sees the epoch's last step.
    listeners.add(0, new EpochListener());
    return new SynchronisedTrainer(
        comm, model, new ConfigWithListeners(config, listeners), options);
  }

  @Override
  public void initialize(Shape... shapes) {
    super.initialize(shapes);
    start();
  }

  @Override
  public GradientCollector newGradientCollector() {
    return new PerThreadGradientCollector(getModel().getBlock());
  }

  @Override
  public NDList forward(NDList input) {
    count(input);
    return super.forward(input);
  }

  @Override
  public NDList forward(NDList data, NDList labels) {
    count(data);
    return super.forward(data, labels);
  }

  private void count(NDList input) {
    start();
    examplesSinceStep += input.head().getShape().head();
  }

  @Override
  public void step() {
    if (examplesSinceStep == 0) {
      throw new IllegalStateException(
          DjlErrorMessages.of(
              "step",
              comm,
              "the trainer has seen no example since its last step. Call EasyTrain.trainBatch or"
                  + " trainer.forward first"));
    }
    long begin = System.nanoTime();
    start().step(examplesSinceStep);
    examplesSinceStep = 0;
    steps++;
    epochFinished = false;
    addMetric("step", begin);
  }

  @Override
  public Iterable<Batch> iterateDataset(Dataset dataset) throws IOException, TranslateException {
    Iterable<Batch> batches = super.iterateDataset(dataset);
    return () -> new EpochBatches(batches.iterator());
  }

  /** This is a local call, so that a rank that is failing does not wait for the others. */
  @Override
  public void close() {
    try {
      super.close();
    } finally {
      if (replica != null) {
        replica.close();
      }
    }
  }

  private ModelReplica start() {
    if (replica == null) {
      replica = new ModelReplica(comm, getModel().getBlock(), getManager(), config, options);
    }
    return replica;
  }

  private void finishEpoch() {
    if (!epochFinished) {
      start().finish();
      epochFinished = true;
    }
  }

  /** Finishes the epoch before validation. A loop that took no step is validation, and is local. */
  private final class EpochBatches implements Iterator<Batch> {
    private final Iterator<Batch> batches;
    private final long stepsBefore = steps;

    EpochBatches(Iterator<Batch> batches) {
      this.batches = batches;
    }

    @Override
    public boolean hasNext() {
      boolean more = batches.hasNext();
      if (!more && steps > stepsBefore) {
        finishEpoch();
      }
      return more;
    }

    @Override
    public Batch next() {
      return batches.next();
    }
  }

  /** Finishes the epoch of a rank that had no batch, or took its batches from elsewhere. */
  private static final class EpochListener extends TrainingListenerAdapter {
    @Override
    public void onEpoch(Trainer trainer) {
      SynchronisedTrainer synchronised = (SynchronisedTrainer) trainer;
      synchronised.finishEpoch();
      synchronised.epochFinished = false;
    }
  }
}
