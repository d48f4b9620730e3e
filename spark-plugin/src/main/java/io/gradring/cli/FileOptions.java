package io.gradring.cli;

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
final class FileOptions {
  enum Format {
    CSV,
    LIBSVM
  }

  enum Answer {
    YES,
    NO
  }

  static final class Csv {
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
    @Nullable Answer header;

    @Option(
        names = "--comments",
        paramLabel = "yes|no",
        description =
            "CSV: whether lines that start with # are comments. Default: yes, unless they look like"
                + " rows.")
    @Nullable Answer comments;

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

  static final class Libsvm {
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
  @Nullable Format format;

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

  @Mixin Csv csv = new Csv();
  @Mixin Libsvm libsvm = new Libsvm();

  void check(RunOptions options) {
    options.require(skipped >= 0, "--skip-lines must be at least 0");
    options.require(!"".equals(testData), "--test-data needs the name of a file or folder");
    options.require(
        encoding.matches("\\p{Alnum}[\\w.:+-]*") && Charset.isSupported(encoding),
        "--encoding has no '" + encoding + "'. Try UTF-8, UTF-16 or windows-1252");
    options.require(
        csv.separator == null || csv.separator.matches("[^\"\\d.]|tab|\\\\t|space"),
        "--separator takes one character that is no digit, point or quote, or tab or space");
    options.require(
        libsvm.features == null
            || (libsvm.features > 0 && libsvm.features <= PerceptronOptions.MOST_WEIGHTS),
        "--features must be from 1 to " + PerceptronOptions.MOST_WEIGHTS);
  }

  Lines.Source source(Configuration hadoop) {
    return new Lines.Source(encoding, skipped, new SerializableConfiguration(hadoop));
  }

  /** {@code refuse} is told which flags the format has no use for. */
  TextFormat format(List<Line> sample, BiConsumer<Object, String> refuse) throws IOException {
    Values values = new Values(decimalComma, dropIncomplete);
    if (format == Format.LIBSVM
        || (format == null && sample.stream().anyMatch(LibsvmFormat::resembles))) {
      refuse.accept(new Csv(), "LIBSVM data; for CSV, give --format csv");
      return new LibsvmFormat(
          values, libsvm.zeroBased ? 0 : 1, libsvm.features == null ? 0 : libsvm.features);
    }
    refuse.accept(new Libsvm(), "CSV data; for LIBSVM, give --format libsvm");
    return CsvLayout.of(csv, values, sample);
  }
}
