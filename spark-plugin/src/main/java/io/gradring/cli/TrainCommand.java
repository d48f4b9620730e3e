package io.gradring.cli;

import io.gradring.cli.TrainingData.Split;
import io.gradring.ml.solver.Journal;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.SparkHadoopUtil;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "train", description = "Train a multilayer perceptron or a linear model.")
final class TrainCommand implements Callable<Integer> {
  @Option(
      names = "--model",
      paramLabel = "mlp|logistic|linear|svc",
      description =
          "A perceptron, logistic or linear regression, or a linear support vector machine.")
  private ModelKind kind = ModelKind.MLP;

  @Mixin private DataOptions data = new DataOptions();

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
      description = "0 is after each epoch, or 10 iterations.")
  private int checkpointEvery;

  @Mixin private PerceptronOptions perceptron = new PerceptronOptions();
  @Mixin private LinearOptions linear = new LinearOptions();
  @Mixin private RunOptions options = new RunOptions();

  @Override
  public Integer call() throws IOException {
    checkFlags();
    SparkConf conf = options.confForNativeWork();
    Configuration hadoop = SparkHadoopUtil.get().newConfiguration(conf);
    if (out != null) {
      checkWritable(new Path(out), hadoop);
    }
    DataOptions.Opened opened = data.open(kind, options, hadoop);
    Watcher watcher = new Watcher(options.err(), kind == ModelKind.MLP ? "epoch" : "iteration");
    Gradring.addListener(watcher);
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      train(spark, opened.read(spark), watcher).print(options, watcher, out);
    } finally {
      Gradring.removeListener(watcher);
    }
    return ExitCode.OK;
  }

  private void checkFlags() {
    options.refuse(
        kind == ModelKind.MLP ? new LinearOptions() : new PerceptronOptions(), "--model " + kind);
    perceptron.check(options);
    linear.check(kind, options);
    options.require(
        !"".equals(out) && !"".equals(checkpoint),
        "--out and --checkpoint need the name of a folder");
    options.require(
        checkpointEvery == 0 || (checkpointEvery > 0 && checkpoint != null),
        "--checkpoint-every takes a number of steps, and needs --checkpoint");
  }

  private TrainReport train(SparkSession spark, TrainingData source, Watcher watcher)
      throws IOException {
    int partitions =
        options.workers() > 0 ? options.workers() : spark.sparkContext().defaultParallelism();
    Dataset<Row> rows = source.load(spark, Split.TRAIN, partitions);
    long began = System.nanoTime();
    Fitted fitted = fit(source, rows);
    double seconds = (double) (System.nanoTime() - began) / 1e9;
    if (out != null) {
      fitted.save(spark, out);
    }

    TrainReport report = new TrainReport(kind);
    double[] history = fitted.history();
    long steps = history.length - 1L;
    if (kind == ModelKind.MLP) {
      report.put("layers", perceptron.layers(source, options));
      report.put("epochs", history.length);
      steps = history.length * perceptron.stepsInEpoch(source.rows());
    } else {
      report.put("iterations", steps);
    }
    if (kind.classifies()) {
      report.classes(source.classNames());
    }
    // A direct solution has no objective to report.
    if (steps > 0) {
      report.loss(history[history.length - 1]);
    }
    report.scores(
        Scores.of(
            fitted.model(), source.hasTest() ? source.load(spark, Split.TEST, partitions) : rows),
        kind.classifies(),
        source.hasTest());
    if (watcher.figure(Journal.SECONDS) > 0) {
      report.pace(
          (long) watcher.figure(Journal.RESUMED_AT),
          watcher.figure(Journal.SECONDS),
          watcher.examplesPerSecond());
    } else if (steps > 0 && checkpoint != null) {
      report.pace(steps, 0, 0);
    } else {
      report.pace(0, seconds, (double) source.rows() / seconds);
    }
    return report;
  }

  private Fitted fit(TrainingData source, Dataset<Row> rows) throws IOException {
    if (kind == ModelKind.SVC && source.classes() > 2) {
      throw new IOException(
          "--model svc takes two classes, but --data has "
              + source.classes()
              + ". Give --model logistic, or --label for another column");
    }
    Placement placement =
        new Placement(options.workers(), checkpoint == null ? "" : checkpoint, checkpointEvery);
    return switch (kind) {
      case MLP -> perceptron.fit(perceptron.layers(source, options), rows, placement);
      case LOGISTIC -> linear.logistic(rows, placement);
      case LINEAR -> linear.linear(rows, placement);
      case SVC -> linear.svc(rows, placement);
    };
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
}
