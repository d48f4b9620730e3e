package io.gradring.cli.io.text;

import io.gradring.cli.io.TrainingDataReader;
import io.gradring.cli.option.RunOptions;
import java.io.IOException;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.util.SerializableConfiguration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Help.Visibility;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags that say how to read CSV and LIBSVM files. */
public final class TextFileOptions {
  enum TextFormatKind {
    CSV,
    LIBSVM
  }

  enum YesOrNo {
    YES,
    NO
  }

  static final class CsvOptions {
    @Option(
        names = "--separator",
        paramLabel = "CHAR",
        description =
            "CSV: a character, tab or space. Default: the one of , ; | and tab in the first line.")
    @Nullable String separator;

    @Option(
        names = "--header",
        paramLabel = "yes|no",
        description =
            "CSV: whether the first line names the columns. Default: yes if it has no numbers.")
    @Nullable YesOrNo header;

    @Option(
        names = "--comments",
        paramLabel = "yes|no",
        description =
            "CSV: whether lines that start with # are comments. Default: yes, unless they look like"
                + " rows.")
    @Nullable YesOrNo comments;

    @Option(
        names = "--label",
        paramLabel = "COLUMN",
        description =
            "CSV: a name, or a number from 1. Default: the column named label, else the last.")
    @Nullable String label;

    @Option(
        names = "--ignore",
        paramLabel = "COLUMN",
        split = ",",
        showDefaultValue = Visibility.NEVER,
        description = "CSV: columns that are not features.")
    List<String> ignored = new ArrayList<>();

    char separatorCharacter() {
      return switch (Objects.requireNonNull(separator)) {
        case "tab", "\\t" -> '\t';
        case "space" -> ' ';
        default -> separator.charAt(0);
      };
    }
  }

  static final class LibsvmOptions {
    @Option(names = "--zero-based", description = "LIBSVM: indices count from 0, not 1.")
    boolean zeroBased;

    @Option(
        names = "--features",
        paramLabel = "N",
        description = "LIBSVM: how many there are. Default: up to the highest index in --data.")
    @Nullable Integer features;
  }

  @Option(
      names = "--test-data",
      paramLabel = "PATH",
      description = "Score the model on this file or folder, laid out as --data is.")
  @Nullable String testData;

  @Option(
      names = "--format",
      paramLabel = "csv|libsvm",
      description = "Default: libsvm if the first lines have INDEX:VALUE pairs.")
  @Nullable TextFormatKind format;

  @Option(
      names = "--encoding",
      paramLabel = "CHARSET",
      description = "Such as UTF-16 or windows-1252.")
  String encoding = "UTF-8";

  @Option(
      names = "--skip-lines",
      paramLabel = "N",
      description = "Lines to pass over at the top of each file.")
  int skipped;

  @Option(names = "--decimal-comma", description = "Numbers are written as 1,5.")
  boolean decimalComma;

  @Option(names = "--drop-incomplete", description = "Leave out rows with a missing value.")
  boolean dropIncomplete;

  @Mixin CsvOptions csv = new CsvOptions();
  @Mixin LibsvmOptions libsvm = new LibsvmOptions();

  public void check(RunOptions options, long mostFeatures) {
    options.require(skipped >= 0, "--skip-lines must be at least 0");
    options.require(!"".equals(testData), "--test-data needs the name of a file or folder");
    options.require(
        encoding.matches("\\p{Alnum}[\\w.:+-]*") && Charset.isSupported(encoding),
        "--encoding has no '" + encoding + "'. Try UTF-8, UTF-16 or windows-1252");
    options.require(
        csv.separator == null || csv.separator.matches("[^\"\\d.]|tab|\\\\t|space"),
        "--separator takes one character that is no digit, point or quote, or tab or space");
    options.require(
        libsvm.features == null || (libsvm.features > 0 && libsvm.features <= mostFeatures),
        "--features must be from 1 to " + mostFeatures);
  }

  /** Lists the files and detects their format from the first lines, all on the driver. */
  public TrainingDataReader open(
      String data, boolean classifies, RunOptions options, Configuration hadoop)
      throws IOException {
    TextFileReader.ReadSettings source = source(hadoop);
    TextFiles train = TextFiles.list("--data", data, source);
    TextFiles test = testData == null ? null : TextFiles.list("--test-data", testData, source);
    TextFormat detected = format(train.sample(), options::refuse);
    return spark -> {
      TextData read = new TextData(spark, detected, train, test, classifies);
      options.err().println(read.describe() + ".");
      return read;
    };
  }

  TextFileReader.ReadSettings source(Configuration hadoop) {
    return new TextFileReader.ReadSettings(
        encoding, skipped, new SerializableConfiguration(hadoop));
  }

  /**
   * Detects the format. {@code refuse} gets the other format's flags, to reject any that were
   * given.
   */
  TextFormat format(List<NumberedLine> sample, BiConsumer<Object, String> refuse)
      throws IOException {
    ValueParser valueParser = new ValueParser(decimalComma, dropIncomplete);
    if (format == TextFormatKind.LIBSVM
        || (format == null && sample.stream().anyMatch(LibsvmFormat::resembles))) {
      refuse.accept(new CsvOptions(), "LIBSVM data; for CSV, give --format csv");
      return new LibsvmFormat(
          valueParser, libsvm.zeroBased ? 0 : 1, libsvm.features == null ? 0 : libsvm.features);
    }
    refuse.accept(new LibsvmOptions(), "CSV data; for LIBSVM, give --format libsvm");
    return CsvFormatDetector.of(csv, valueParser, sample);
  }
}
