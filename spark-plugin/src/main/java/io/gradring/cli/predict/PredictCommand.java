package io.gradring.cli.predict;

import io.gradring.cli.io.FileOptions;
import io.gradring.cli.io.OutputPath;
import io.gradring.cli.io.TableRegistrator;
import io.gradring.cli.io.table.ColumnRequest;
import io.gradring.cli.io.table.CsvTable;
import io.gradring.cli.io.table.DataFiles;
import io.gradring.cli.io.table.FileFormat;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.io.table.TableScan;
import io.gradring.cli.option.RunOptions;
import io.gradring.cli.pipeline.TablePipeline;
import io.gradring.cli.pipeline.UnseenCategories;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Help.Visibility;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "predict", description = "Apply a pipeline that train saved.")
public final class PredictCommand implements Callable<Integer> {
  @Option(
      names = "--pipeline",
      paramLabel = "DIR",
      required = true,
      showDefaultValue = Visibility.NEVER,
      description = "The folder that train --pipeline saved.")
  private String folder = "";

  @Option(
      names = "--data",
      paramLabel = "PATH",
      required = true,
      showDefaultValue = Visibility.NEVER,
      description = "A file or a folder with the columns of the training data. It needs no label.")
  private String data = "";

  @Option(
      names = "--out",
      paramLabel = "PATH",
      required = true,
      showDefaultValue = Visibility.NEVER,
      description =
          "Write the rows and their predictions here. It must not exist yet. A name that ends in"
              + " .csv, .tsv, .parquet or .orc chooses the format. Default: that of --data, or CSV"
              + " for LIBSVM.")
  private String out = "";

  @Mixin private FileOptions files = new FileOptions();
  @Mixin private RunOptions options = new RunOptions(TableRegistrator.class);

  @Override
  public Integer call() throws IOException {
    options.require(
        !folder.isEmpty() && !data.isEmpty() && !out.isEmpty(),
        "--pipeline, --data and --out each need a name");
    files.check(options);
    Configuration hadoop = options.hadoop();
    TablePipeline.Description description = TablePipeline.describe(folder, hadoop);
    files.defaultTo(description.zeroBased());
    DataFiles input = DataFiles.list("--data", data, hadoop);
    OutputPath.checkWritable("--out", out, hadoop);
    FileFormat format = files.formatOf(input);
    files.refuseOthers(List.of(format), options);
    ColumnRequest request =
        new ColumnRequest(
            ColumnRequest.Target.NONE,
            null,
            List.of(),
            List.of(),
            true,
            description.features(),
            files.values());
    FileOptions.TableOpener table = files.open(input, format, request, 0);

    try (SparkSession spark =
        SparkSession.builder()
            .config(DataFiles.configure(options.confToParse(input.bytes())))
            .getOrCreate()) {
      TableScan scan = TableScan.of(spark, table.open(spark), Set.of(), Table.Reading.ANY_ORDER);
      options.err().println(scan.describe(scan.statistics().dropped()) + ".");
      TablePipeline pipeline = TablePipeline.load(spark, folder, description);
      Predictions predictions = new Predictions(spark, scan, pipeline);
      List<UnseenCategories> unseen = pipeline.unseenIn(scan.frame(0, List.of()));
      write(predictions, scan.table(), format, hadoop);
      report(scan.statistics().rows(), unseen);
    }
    return ExitCode.OK;
  }

  private void write(Predictions predictions, Table table, FileFormat input, Configuration hadoop)
      throws IOException {
    String ending =
        StringUtils.substringAfterLast(new Path(out).getName(), ".").toLowerCase(Locale.ROOT);
    FileFormat format =
        switch (ending) {
          case "csv", "tsv" -> FileFormat.CSV;
          case "parquet" -> FileFormat.PARQUET;
          case "orc" -> FileFormat.ORC;
          default -> input;
        };
    if (format.isText()) {
      char separator =
          ending.equals("tsv")
              ? '\t'
              : table instanceof CsvTable csv && csv.separator() != ' ' ? csv.separator() : ',';
      new CsvOutput(separator, files.values().decimalComma())
          .write(new Path(out), hadoop, predictions.header(), predictions.cells());
    } else {
      predictions.frame().write().format(format.toString()).save(out);
    }
  }

  private void report(long rows, List<UnseenCategories> unseen) throws IOException {
    options.print(
        new TreeMap<>(Map.of("rows", rows, "out", out, "unseen", unseen)),
        Stream.concat(
                unseen.stream().map(UnseenCategories::describe),
                Stream.of("Wrote " + rows + " rows to " + out))
            .collect(Collectors.joining(System.lineSeparator())));
  }
}
