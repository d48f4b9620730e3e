package io.gradring.cli;

import io.gradring.Backend;
import io.gradring.cli.TrainingData.Split;
import io.gradring.gradient.Compression;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.ml.solver.Journal;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.deploy.SparkHadoopUtil;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "train",
    description = "Train a multilayer perceptron on data-parallel mini-batches.")
final class TrainCommand implements Callable<Integer> {
  private static final long MAX_WEIGHTS = 1 << 27;

  enum Solver {
    ADAM,
    SGD
  }

  enum Reduction {
    AVERAGE,
    ADASUM
  }

  /** {@code loss} is the last epoch's mean. */
  record Result(
      Backend backend,
      int workers,
      List<Integer> layers,
      int epochs,
      long resumedAtStep,
      double loss,
      double testLoss,
      double testAccuracy,
      double seconds,
      double examplesPerSecond)
      implements Serializable {}

  @Option(
      names = "--data",
      paramLabel = "DIR",
      description =
          "The folder of Fashion-MNIST's or MNIST's four files. Default: a small generated set.")
  private @Nullable String data;

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description = "Save an MLlib model here. It must not exist yet.")
  private @Nullable String out;

  @Option(
      names = "--checkpoint",
      paramLabel = "DIR",
      description =
          "Save checkpoints here, and resume from the newest. Every executor must see it.")
  private @Nullable String checkpoint;

  @Option(
      names = "--checkpoint-every",
      paramLabel = "STEPS",
      description = "0 is after each epoch.")
  private int checkpointEvery;

  @Option(
      names = "--hidden",
      paramLabel = "WIDTH",
      split = ",",
      defaultValue = "128",
      description = "The widths of the hidden layers.")
  private List<Integer> hidden = List.of();

  @Option(names = "--epochs", paramLabel = "N", description = "Passes over the data.")
  private int epochs = 40;

  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "Examples in a step, over all workers.")
  private int batchSize = 1024;

  @Option(
      names = "--learning-rate",
      paramLabel = "RATE",
      description =
          "At the first step; it falls to zero along half a cosine. Default: 0.008 for adam, 0.5"
              + " for sgd.")
  private @Nullable Double learningRate;

  @Option(
      names = "--optimizer",
      paramLabel = "adam|sgd",
      description = "sgd has a momentum of 0.9.")
  private Solver optimizer = Solver.ADAM;

  @Option(
      names = "--reduce",
      paramLabel = "average|adasum",
      description = "How the workers' steps are combined.")
  private Reduction reduce = Reduction.AVERAGE;

  @Option(
      names = "--compression",
      paramLabel = "KIND",
      description =
          "none, float16, bfloat16, topk:FRACTION, threshold:MAGNITUDE or partial:GROUPS.")
  private Compression compression = Compression.none();

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "For the first weights and the order of examples.")
  private long seed = 1;

  @Mixin private RunOptions options = new RunOptions();

  @Override
  public Integer call() throws IOException {
    options.require(epochs > 0, "--epochs must be at least 1");
    options.require(batchSize > 0, "--batch-size must be at least 1");
    options.require(
        learningRate == null || (learningRate > 0 && Double.isFinite(learningRate)),
        "--learning-rate must be above 0");
    options.require(
        reduce == Reduction.AVERAGE || compression.suitsAdasum(),
        "--reduce adasum goes with --compression none, float16 or bfloat16");
    options.require(
        hidden.stream().allMatch(width -> width > 0), "--hidden takes widths of at least 1");
    options.require(
        !"".equals(data) && !"".equals(out) && !"".equals(checkpoint),
        "--data, --out and --checkpoint need the name of a folder");
    options.require(
        checkpointEvery == 0 || (checkpointEvery > 0 && checkpoint != null),
        "--checkpoint-every takes a number of steps, and needs --checkpoint");
    Configuration hadoop = SparkHadoopUtil.get().newConfiguration(options.conf());
    if (out != null) {
      checkWritable(new Path(out), hadoop);
    }
    TrainingData source = data == null ? new GeneratedData() : IdxFolder.open(data, hadoop);
    List<Integer> layers = layers(source);
    if (data == null) {
      options.err().println("No --data: training on a small generated set.");
    }
    Watcher watcher = new Watcher(options.err());
    Gradring.addListener(watcher);
    try (SparkSession spark = options.startSpark()) {
      int partitions =
          options.workers() > 0 ? options.workers() : spark.sparkContext().defaultParallelism();
      var model = estimator(layers).fit(source.load(spark, Split.TRAIN, partitions));
      if (out != null) {
        model.write().session(spark).save(out);
      }
      var scored =
          new MulticlassClassificationEvaluator()
              .getMetrics(model.transform(source.load(spark, Split.TEST, partitions)));
      double[] history = model.summary().objectiveHistory();
      Result result =
          new Result(
              watcher.run().backend(),
              watcher.run().workers(),
              layers,
              epochs,
              (long) watcher.figure(Journal.RESUMED_AT),
              history[history.length - 1],
              scored.logLoss(1e-15),
              scored.accuracy(),
              watcher.figure(Journal.SECONDS),
              watcher.examplesPerSecond());
      options.print(result, describe(result));
    } finally {
      Gradring.removeListener(watcher);
    }
    return ExitCode.OK;
  }

  private MultilayerPerceptronClassifier estimator(List<Integer> layers) {
    var estimator =
        new MultilayerPerceptronClassifier()
            .setLayers(layers.stream().mapToInt(Integer::intValue).toArray())
            .setSolver(optimizer.name().toLowerCase(Locale.ROOT))
            .setReduce(reduce.name().toLowerCase(Locale.ROOT))
            .setCompression(compression.toString())
            .setMaxIter(epochs)
            .setBatchSize(batchSize)
            .setSeed(seed)
            .setNumWorkers(options.workers())
            .setCheckpointDir(checkpoint == null ? "" : checkpoint)
            .setCheckpointInterval(checkpointEvery);
    return learningRate == null ? estimator : estimator.setStepSize(learningRate);
  }

  /** Before the training, which a model that cannot be saved would waste. */
  private static void checkWritable(Path out, Configuration hadoop) throws IOException {
    FileSystem files = out.getFileSystem(hadoop);
    if (files.exists(out)) {
      throw new IOException(out + " exists already. Remove it, or give --out another name");
    }
    if (!files.mkdirs(out)) {
      throw new IOException("Cannot create " + out + ". Give --out a folder that you may write to");
    }
    files.delete(out, false);
  }

  private List<Integer> layers(TrainingData source) {
    List<Integer> layers = new ArrayList<>(hidden);
    layers.add(0, source.columns());
    layers.add(source.classes());
    double weights = 0;
    for (int i = 1; i < layers.size(); i++) {
      weights += (layers.get(i - 1) + 1.0) * layers.get(i);
    }
    options.require(
        weights <= MAX_WEIGHTS,
        "layers " + layers + " have more than " + MAX_WEIGHTS + " weights; lower --hidden");
    return layers;
  }

  private String describe(Result result) {
    return (result.resumedAtStep() == 0
            ? ""
            : "Resumed at step " + result.resumedAtStep() + System.lineSeparator())
        + String.format(
            Locale.ROOT,
            "loss %.4f, test accuracy %.2f%%, %,.0f examples/s (%.1f s, workers=%d, %s backend)%s",
            result.loss(),
            100 * result.testAccuracy(),
            result.examplesPerSecond(),
            result.seconds(),
            result.workers(),
            result.backend(),
            out == null ? "" : System.lineSeparator() + "Saved the model in " + out);
  }
}
