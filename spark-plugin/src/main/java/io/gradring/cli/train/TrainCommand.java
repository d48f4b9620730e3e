package io.gradring.cli.train;

import io.gradring.cli.io.TrainingData;
import io.gradring.cli.io.TrainingData.Split;
import io.gradring.cli.io.TrainingDataReader;
import io.gradring.cli.io.text.TextDataRegistrator;
import io.gradring.cli.option.RunOptions;
import io.gradring.ml.fit.FitPace;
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
public final class TrainCommand implements Callable<Integer> {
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
  @Mixin private RunOptions options = new RunOptions(TextDataRegistrator.class);

  @Override
  public Integer call() throws IOException {
    checkFlags();
    SparkConf conf = options.confForNativeWork();
    Configuration hadoop = SparkHadoopUtil.get().newConfiguration(conf);
    if (out != null) {
      checkWritable(new Path(out), hadoop);
    }
    TrainingDataReader reader = data.open(kind, options, hadoop);
    TrainProgressListener progress =
        new TrainProgressListener(options.err(), kind == ModelKind.MLP ? "epoch" : "iteration");
    Gradring.addListener(progress);
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      train(spark, reader.read(spark)).print(options, progress, out);
    } finally {
      Gradring.removeListener(progress);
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

  private TrainReport train(SparkSession spark, TrainingData source) throws IOException {
    int partitions =
        options.workers() > 0 ? options.workers() : spark.sparkContext().defaultParallelism();
    Dataset<Row> rows = source.load(spark, Split.TRAIN, partitions);

    FittedModel fitted = fit(source, rows);

    if (out != null) {
      fitted.save(spark, out);
    }

    TrainReport report = new TrainReport(kind);
    double[] history = fitted.history();

    if (kind == ModelKind.MLP) {
      report.put("layers", perceptron.layers(source, options));
      report.put("epochs", history.length);

    } else {
      report.put("iterations", history.length - 1L);
    }
    if (kind.classifies()) {
      report.classes(source.classNames());
    }
    // A closed-form solution takes no steps, and has no loss to report.
    if (kind == ModelKind.MLP || history.length > 1) {
      report.loss(history[history.length - 1]);
    }
    report.scores(
        EvaluationMetrics.of(
            fitted.model(), source.hasTest() ? source.load(spark, Split.TEST, partitions) : rows),
        kind.classifies(),
        source.hasTest());
    report.pace(FitPace.of(fitted.model()));
    return report;
  }

  private FittedModel fit(TrainingData source, Dataset<Row> rows) throws IOException {
    if (kind == ModelKind.SVC && source.classes() > 2) {
      throw new IOException(
          "--model svc takes two classes, but --data has "
              + source.classes()
              + ". Give --model logistic, or --label for another column");
    }
    CommonEstimatorParams common =
        new CommonEstimatorParams(
            options.workers(), checkpoint == null ? "" : checkpoint, checkpointEvery);
    return switch (kind) {
      case MLP -> perceptron.fit(perceptron.layers(source, options), rows, common);
      case LOGISTIC -> linear.logistic(rows, common);
      case LINEAR -> linear.linear(rows, common);
      case SVC -> linear.svc(rows, common);
    };
  }

  /** Called before training, so that no time is spent on a model that cannot be saved. */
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
