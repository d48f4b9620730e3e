package io.gradring.djl;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.nn.Block;
import ai.djl.nn.Parameter;
import ai.djl.training.TrainingConfig;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.util.Pair;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.gradient.GradientSync;
import io.gradring.gradient.Step;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** One rank's copy of a model, which every step leaves equal to the other ranks'. */
final class ModelReplica implements AutoCloseable {
  private final Communicator comm;
  private final NDManager manager;
  private final Optimizer optimizer;

  /** The parameters by name, since DJL's ids differ between ranks. */
  private final Map<String, Parameter> parameters = new LinkedHashMap<>();

  private final Map<String, Parameter> trained = new LinkedHashMap<>();
  private final GradientSync sync;
  private final BatchNormStatistics statistics;
  private long examplesInStep;

  /** Collective. */
  ModelReplica(
      Communicator comm,
      Block block,
      NDManager manager,
      TrainingConfig config,
      Consumer<GradientSync.Builder> options) {
    this.comm = comm;
    this.manager = manager;
    optimizer = config.getOptimizer();
    list(block, config.getDevices()[0]);

    GradientSync.Builder builder = GradientSync.on(comm);
    options.accept(builder);
    builder.type(gradientType());
    trained.forEach((name, parameter) -> builder.parameter(name, parameter.getArray().size()));
    sync = builder.build();
    if (sync.hasOptimizer()) {
      sync.close();
      throw refuse(
          "the options name an optimizer of Gradring's. Give the TrainingConfig one instead");
    }

    for (Parameter parameter : parameters.values()) {
      try (NDArrayCopier copier = new NDArrayCopier(manager)) {
        copier.broadcast(parameter, comm);
      }
    }
    try (NDArrayCopier copier = new NDArrayCopier(manager)) {
      statistics = new BatchNormStatistics(parameters.values(), copier);
    }
  }

  private void list(Block block, Device device) {
    // A block that is used twice lists its parameters twice.
    Set<Parameter> seen = new HashSet<>();
    for (Pair<String, Parameter> named : block.getParameters()) {
      String name = named.getKey();
      Parameter parameter = named.getValue();
      if (!parameter.isInitialized()) {
        throw refuse(name + " has no values yet. Call trainer.initialize first");
      }
      if (!parameter.getArray().getDevice().equals(device)) {
        throw refuse(
            "%s is on %s, but the config trains on %s. Give Model.newInstance that device"
                .formatted(name, parameter.getArray().getDevice(), device));
      }
      if (seen.add(parameter)) {
        parameters.put(name, parameter);
        if (parameter.requiresGradient()) {
          trained.put(name, parameter);
        }
      }
    }
  }

  private DataType gradientType() {
    List<String> types =
        trained.values().stream().map(p -> p.getArray().getDataType().name()).distinct().toList();
    if (!types.equals(List.of("FLOAT32")) && !types.equals(List.of("FLOAT64"))) {
      throw refuse(
          "the trained parameters have the types " + types + ". Make all FLOAT32 or all FLOAT64");
    }
    return DataType.valueOf(types.get(0));
  }

  /** Collective. Takes the gradients that DJL holds, and zeroes them. */
  void step(long examples) {
    parameters.forEach(
        (name, parameter) -> {
          if (parameter.requiresGradient() != trained.containsKey(name)) {
            throw refuse(
                name + " was frozen or thawed during training. Make a new trainer for that");
          }
        });
    sync.begin(examples);
    trained.forEach(
        (name, parameter) -> {
          try (NDArrayCopier copier = new NDArrayCopier(manager)) {
            copier.copyGradient(parameter, sync.gradient(name));
          }
          PerThreadGradientCollector.zeroGradient(parameter);
        });
    sync.readyAll();
    examplesInStep += examples;
    Step step = sync.end();
    if (step.outcome() != Step.Outcome.ACCUMULATED) {
      follow(step);
    }
  }

  /** Collective. Applies the other ranks' remaining steps until they too are out of batches. */
  void finish() {
    sync.finish(this::follow);
  }

  private void follow(Step step) {
    PerThreadGradientCollector.stopRecording();
    try (NDArrayCopier copier = new NDArrayCopier(manager)) {
      if (step.outcome() == Step.Outcome.APPLIED) {
        trained.forEach(this::update);
        statistics.average(comm, (double) examplesInStep / step.examples(), copier);
      } else {
        statistics.restore(copier);
      }
    }
    examplesInStep = 0;
  }

  /** Bypasses Trainer.step, which reads gradient arrays that a rank lacks until its first batch. */
  private void update(String name, Parameter parameter) {
    try (NDArrayCopier copier = new NDArrayCopier(manager)) {
      NDArray weights = parameter.getArray();
      optimizer.update(parameter.getId(), weights, copier.arrayLike(weights, sync.gradient(name)));
    }
  }

  private IllegalStateException refuse(String causeAndCure) {
    return new IllegalStateException(DjlErrorMessages.of("training", comm, causeAndCure));
  }

  @Override
  public void close() {
    sync.close();
  }
}
