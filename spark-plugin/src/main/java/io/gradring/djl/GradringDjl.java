package io.gradring.djl;

import ai.djl.Model;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingConfig;
import io.gradring.Communicator;
import io.gradring.gradient.GradientSync;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** Makes DJL trainers that train one model together. It needs DJL's PyTorch engine. */
public final class GradringDjl {
  private GradringDjl() {}

  /**
   * Takes the place of {@code model.newTrainer(config)}. Each rank passes a model and a config of
   * its own, built alike, and uses the trainer on the worker's thread.
   *
   * <p>These are collective:
   *
   * <ul>
   *   <li>{@code initialize}, or else the first training pass, copies rank 0's parameters to all.
   *   <li>{@code step} averages the gradients and the batch-norm statistics, each rank's weighted
   *       by the first dimension of its input, and applies the config's optimizer. If a gradient is
   *       not finite, no rank changes its model.
   *   <li>The end of an epoch, where a rank that is out of batches follows the others' remaining
   *       steps. An epoch ends with a loop over {@code iterateDataset} that took a step, or else
   *       when the listeners are told {@code onEpoch}.
   * </ul>
   */
  public static Trainer newTrainer(Communicator comm, Model model, TrainingConfig config) {
    return newTrainer(comm, model, config, sync -> {});
  }

  /**
   * As {@link #newTrainer(Communicator, Model, TrainingConfig)}, with a choice of how gradients are
   * reduced: {@code sync -> sync.clipNorm(1).passesPerStep(4)}. The parameters, their type and the
   * optimizer come from DJL, so {@code options} must not set them.
   */
  public static Trainer newTrainer(
      Communicator comm,
      Model model,
      TrainingConfig config,
      Consumer<GradientSync.Builder> options) {
    String engine = model.getNDManager().getEngine().getEngineName();
    if (!engine.equals("PyTorch")) {
      throw new IllegalArgumentException(
          DjlErrorMessages.of(
              "newTrainer", comm, "the model is on " + engine + ". Use DJL's PyTorch engine"));
    }
    if (config.getDevices().length != 1) {
      throw new IllegalArgumentException(
          DjlErrorMessages.of(
              "newTrainer",
              comm,
              "a rank trains on one device, but the config has "
                  + Arrays.toString(config.getDevices())
                  + ". Name one with optDevices, and run a worker for each"));
    }
    // Only the model's own factory knows how to set initializers and to unfreeze loaded parameters.
    model.newTrainer(new ConfigWithListeners(config, List.of())).close();
    return SynchronisedTrainer.create(comm, model, config, options);
  }
}
