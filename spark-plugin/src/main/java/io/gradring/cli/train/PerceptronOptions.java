package io.gradring.cli.train;

import io.gradring.cli.option.RunOptions;
import io.gradring.gradient.Compression;
import io.gradring.ml.MultilayerPerceptronClassifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code --model mlp}, and the estimator that they describe. */
final class PerceptronOptions {
  static final long MAX_WEIGHTS = 1 << 27;

  enum OptimizerKind {
    ADAM,
    SGD
  }

  enum ReductionKind {
    AVERAGE,
    ADASUM
  }

  @Option(
      names = "--hidden",
      paramLabel = "WIDTH",
      split = ",",
      defaultValue = "128",
      description = "mlp: the widths of the hidden layers.")
  private List<Integer> hidden = List.of();

  @Option(names = "--epochs", paramLabel = "N", description = "mlp: passes over the data.")
  private int epochs = 40;

  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "mlp: examples in a step, over all workers.")
  private int batchSize = 1024;

  @Option(
      names = "--learning-rate",
      paramLabel = "RATE",
      description =
          "mlp: at the first step; it falls to zero along half a cosine. Default: 0.008 for adam,"
              + " 0.5 for sgd.")
  private @Nullable Double learningRate;

  @Option(
      names = "--optimizer",
      paramLabel = "adam|sgd",
      description = "mlp: sgd has a momentum of 0.9.")
  private OptimizerKind optimizer = OptimizerKind.ADAM;

  @Option(
      names = "--reduce",
      paramLabel = "average|adasum",
      description = "mlp: how the workers' steps are combined.")
  private ReductionKind reduce = ReductionKind.AVERAGE;

  @Option(
      names = "--compression",
      paramLabel = "KIND",
      description =
          "mlp: none, float16, bfloat16, topk:FRACTION, threshold:MAGNITUDE or partial:GROUPS.")
  private Compression compression = Compression.none();

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "mlp, kmeans, trees: for the random start, and the order or samples of rows.")
  private long seed = 1;

  void check(RunOptions options) {
    options.require(epochs > 0, "--epochs must be at least 1");
    options.require(batchSize > 0, "--batch-size must be at least 1");
    options.require(
        learningRate == null || (learningRate > 0 && Double.isFinite(learningRate)),
        "--learning-rate must be above 0");
    options.require(
        reduce == ReductionKind.AVERAGE || compression.suitsAdasum(),
        "--reduce adasum goes with --compression none, float16 or bfloat16");
    options.require(
        hidden.stream().allMatch(width -> width > 0), "--hidden takes widths of at least 1");
  }

  long seed() {
    return seed;
  }

  List<Integer> layers(int features, int classes, RunOptions options) {
    List<Integer> layers = new ArrayList<>(hidden);
    layers.add(0, features);
    layers.add(classes);
    double weights = 0;
    for (int i = 1; i < layers.size(); i++) {
      weights += (layers.get(i - 1) + 1.0) * layers.get(i);
    }
    options.require(
        weights <= MAX_WEIGHTS,
        "layers " + layers + " have more than " + MAX_WEIGHTS + " weights; lower --hidden");
    return layers;
  }

  FittedModel fit(List<Integer> layers, Dataset<Row> data, CommonEstimatorParams common) {
    var estimator =
        common
            .appliedTo(new MultilayerPerceptronClassifier())
            .setLayers(layers.stream().mapToInt(Integer::intValue).toArray())
            .setSolver(optimizer.name().toLowerCase(Locale.ROOT))
            .setReduce(reduce.name().toLowerCase(Locale.ROOT))
            .setCompression(compression.toString())
            .setMaxIter(epochs)
            .setBatchSize(batchSize)
            .setSeed(seed);
    var model = (learningRate == null ? estimator : estimator.setStepSize(learningRate)).fit(data);
    double[] history = model.summary().objectiveHistory();
    return new FittedModel(
        model, Map.of("layers", layers, "epochs", history.length), history[history.length - 1]);
  }
}
