package io.gradring.cli.train;

import io.gradring.cli.io.OutputPath;
import io.gradring.cli.io.TableRegistrator;
import io.gradring.cli.io.TrainingData;
import io.gradring.cli.io.TrainingData.Split;
import io.gradring.cli.io.TrainingDataReader;
import io.gradring.cli.io.table.ColumnRequest;
import io.gradring.cli.io.table.DataFiles;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.option.RunOptions;
import io.gradring.cli.pipeline.FeatureEncoder;
import io.gradring.cli.pipeline.TablePipeline;
import io.gradring.cli.score.Evaluation;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "train", description = "Train a model on a table or on images.")
public final class TrainCommand implements Callable<Integer> {
  /** Trees draw their samples in each partition, and should not depend on the workers. */
  private static final int PARTITIONS_OF_TREES = 12;

  @Mixin private DataOptions data = new DataOptions();

  @Option(
      names = "--pipeline",
      paramLabel = "DIR",
      description =
          "Encode text, fill in missing values and scale the features. Save those steps and the"
              + " model here, for predict or for Spark. It must not exist yet.")
  private @Nullable String pipeline;

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description = "Save the MLlib model alone here. It must not exist yet.")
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
      description = "0 is after each epoch, or 10 iterations, levels or rounds.")
  private int checkpointEvery;

  @Mixin private ModelOptions model = new ModelOptions();
  @Mixin private RunOptions options = new RunOptions(TableRegistrator.class);

  @Override
  public Integer call() throws IOException {
    checkFlags();
    Configuration hadoop = options.hadoop();
    if (out != null) {
      OutputPath.checkWritable("--out", out, hadoop);
    }
    if (pipeline != null) {
      OutputPath.checkWritable("--pipeline", pipeline, hadoop);
    }
    // Mini-batches, trees and checkpoints depend on the order of the rows.
    Table.Reading reading =
        model.kind() == ModelKind.MLP || model.kind().growsTrees() || checkpoint != null
            ? Table.Reading.IN_ORDER
            : Table.Reading.ANY_ORDER;
    TrainingDataReader reader = data.open(model, pipeline != null, reading, options, hadoop);
    SparkConf conf = DataFiles.configure(options.confToParse(reader.parsedBytes()));
    TrainProgressListener progress =
        new TrainProgressListener(options.err(), model.kind().stepName());
    Gradring.addListener(progress);
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      train(spark, reader.step().read(spark)).print(options, progress.run());
    } finally {
      Gradring.removeListener(progress);
    }
    return ExitCode.OK;
  }

  private void checkFlags() {
    model.check(options);
    options.require(
        !"".equals(out) && !"".equals(checkpoint),
        "--out and --checkpoint need the name of a folder");
    options.require(!"".equals(pipeline), "--pipeline needs the name of a folder");
    options.require(
        pipeline == null || out == null || !new Path(pipeline).equals(new Path(out)),
        "--pipeline and --out need a folder each");
    options.require(
        checkpointEvery == 0 || (checkpointEvery > 0 && checkpoint != null),
        "--checkpoint-every takes a number of steps, and needs --checkpoint");
  }

  private TrainReport train(SparkSession spark, TrainingData source) throws IOException {
    int workers =
        options.workers() > 0 ? options.workers() : spark.sparkContext().defaultParallelism();
    int partitions = model.kind().growsTrees() ? PARTITIONS_OF_TREES : workers;
    TrainReport report = new TrainReport(model.kind());
    List<String> classes =
        model.target() == ColumnRequest.Target.CLASS ? source.classSpellings() : List.of();

    Dataset<Row> rows;
    Dataset<Row> scored;
    FeatureEncoder encoder = null;
    if (pipeline == null) {
      rows = source.load(spark, Split.TRAIN, partitions);
      scored = source.hasTest() ? source.load(spark, Split.TEST, partitions) : rows;
    } else {
      FeatureEncoder.check(source.features());
      Dataset<Row> columns = source.loadColumns(spark, Split.TRAIN, partitions);
      encoder = FeatureEncoder.fit(source, columns, model.form(), checkpoint != null);
      report.encoding(encoder);
      rows = encoder.encode(columns);
      scored = rows;
      if (source.hasTest()) {
        Dataset<Row> test = source.loadColumns(spark, Split.TEST, partitions);
        encoder.unseenIn(test).forEach(unseen -> report.warn(unseen.describe()));
        scored = encoder.encode(test);
      }
    }

    CommonEstimatorParams common =
        new CommonEstimatorParams(
            options.workers(), checkpoint == null ? "" : checkpoint, checkpointEvery);
    FittedModel fitted =
        model.fit(
            rows,
            encoder == null ? source.columns() : encoder.width(),
            source.classes(),
            common,
            options);
    if (out != null) {
      fitted.save(spark, out);
      report.saved("model", out);
    }
    if (pipeline != null && encoder != null) {
      TablePipeline.of(encoder, fitted.model(), classes).save(spark, pipeline, data.isZeroBased());
      report.saved("pipeline", pipeline);
    }

    if (!classes.isEmpty()) {
      report.classes(source.classNames());
    }
    report.fit(fitted);
    report.scores(Evaluation.of(fitted.model(), scored, classes), source.hasTest());
    return report;
  }
}
