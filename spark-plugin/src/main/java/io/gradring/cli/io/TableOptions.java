package io.gradring.cli.io;

import io.gradring.cli.io.table.ColumnRequest;
import io.gradring.cli.io.table.ColumnRequest.Target;
import io.gradring.cli.io.table.Columns;
import io.gradring.cli.io.table.CsvTable;
import io.gradring.cli.io.table.DataFiles;
import io.gradring.cli.io.table.FileFormat;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.io.table.TableScan;
import io.gradring.cli.option.RunOptions;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Help.Visibility;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags that turn a table into training data. */
public final class TableOptions {
  static final class ColumnOptions {
    @Option(
        names = "--label",
        paramLabel = "COLUMN",
        description = "A name, or a number from 1. Default: the column named label, else the last.")
    @Nullable String label;

    @Option(
        names = "--ignore",
        paramLabel = "COLUMN",
        split = ",",
        showDefaultValue = Visibility.NEVER,
        description = "Columns that are not features.")
    List<String> ignored = new ArrayList<>();

    @Option(
        names = "--text",
        paramLabel = "COLUMN",
        split = ",",
        showDefaultValue = Visibility.NEVER,
        description =
            "With --pipeline: columns whose numbers stand for categories, as postcodes do.")
    List<String> text = new ArrayList<>();
  }

  static final class WidthOption {
    @Option(
        names = "--features",
        paramLabel = "N",
        description = "LIBSVM: how many there are. Default: up to the highest index in --data.")
    @Nullable Integer features;
  }

  @Option(
      names = "--test-data",
      paramLabel = "PATH",
      description = "Score the model on this file or folder, with the columns of --data.")
  private @Nullable String testData;

  @Mixin private ColumnOptions columns = new ColumnOptions();
  @Mixin private FileOptions files = new FileOptions();
  @Mixin private WidthOption width = new WidthOption();

  public void check(RunOptions options, boolean encodes, long maxFeatures) {
    files.check(options);
    options.require(!"".equals(testData), "--test-data needs the name of a file or folder");
    options.require(encodes || columns.text.isEmpty(), "--text needs --pipeline");
    options.require(
        width.features == null || (width.features > 0 && width.features <= maxFeatures),
        "--features must be from 1 to " + maxFeatures);
  }

  public boolean isZeroBased() {
    return files.isZeroBased();
  }

  /**
   * Lists the files and detects their format, all on the driver.
   *
   * @param reading of the training data
   */
  public TrainingDataReader open(
      String data,
      Target target,
      boolean encodes,
      Table.Reading reading,
      RunOptions options,
      Configuration hadoop)
      throws IOException {
    DataFiles train = DataFiles.list("--data", data, hadoop);
    DataFiles test = testData == null ? null : DataFiles.list("--test-data", testData, hadoop);
    FileFormat format = files.formatOf(train);
    FileFormat testFormat =
        test == null || (format.isText() && test.binaryFormat().isEmpty())
            ? format
            : files.formatOf(test);
    files.refuseOthers(List.of(format, testFormat), options);
    options.refuse(
        format == FileFormat.LIBSVM ? new ColumnOptions() : new WidthOption(), format.asChosen());

    ColumnRequest request =
        new ColumnRequest(
            target,
            columns.label,
            columns.ignored,
            columns.text,
            encodes,
            List.of(),
            files.values());
    FileOptions.TableOpener opener = files.open(train, format, request, declaredWidth());
    return new TrainingDataReader(
        train.bytes(),
        spark -> {
          TableData read =
              new TableData(TableScan.of(spark, opener.open(spark), Set.of(), reading));
          if (test != null) {
            read.testOn(
                TableScan.of(
                    spark,
                    openTest(spark, read.training(), test, testFormat),
                    Set.copyOf(read.classNames()),
                    Table.Reading.ANY_ORDER));
          }
          options.err().println(read.describe() + ".");
          return read;
        });
  }

  private Table openTest(SparkSession spark, TableScan train, DataFiles test, FileFormat format)
      throws IOException {
    // As further parts of the same table, which need no header of their own.
    if (train.table() instanceof CsvTable csv && format == FileFormat.CSV) {
      return csv.over(files.asText(test));
    }
    Columns trained = train.table().columns();
    return files
        .open(
            test,
            format,
            trained.request().like(trained.labelName(), train.features()),
            declaredWidth())
        .open(spark);
  }

  private int declaredWidth() {
    return width.features == null ? 0 : width.features;
  }
}
