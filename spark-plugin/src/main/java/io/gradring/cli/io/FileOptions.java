package io.gradring.cli.io;

import io.gradring.cli.io.table.ColumnRequest;
import io.gradring.cli.io.table.ColumnarTable;
import io.gradring.cli.io.table.CsvDetector;
import io.gradring.cli.io.table.DataFiles;
import io.gradring.cli.io.table.FileFormat;
import io.gradring.cli.io.table.LibsvmTable;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.io.table.TextFiles;
import io.gradring.cli.io.table.ValueParser;
import io.gradring.cli.option.RunOptions;
import java.io.IOException;
import java.nio.charset.Charset;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags that say how to read a table's files. */
public final class FileOptions {
  /** The part of opening a table that must wait until Spark has started. */
  public interface TableOpener {
    Table open(SparkSession spark) throws IOException;
  }

  enum YesOrNo {
    YES,
    NO
  }

  static final class TextOptions {
    @Option(
        names = "--encoding",
        paramLabel = "CHARSET",
        description = "CSV, LIBSVM: such as UTF-16 or windows-1252.")
    String encoding = "UTF-8";

    @Option(
        names = "--skip-lines",
        paramLabel = "N",
        description = "CSV, LIBSVM: lines to pass over at the top of each file.")
    int skipped;

    @Option(names = "--decimal-comma", description = "CSV, LIBSVM: numbers are written as 1,5.")
    boolean decimalComma;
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
            "CSV: whether lines that start with # are comments. Default: yes, unless they have a"
                + " row's fields.")
    @Nullable YesOrNo comments;

    CsvDetector.Choices choices() {
      return new CsvDetector.Choices(
          separator == null ? null : character(separator),
          header == null ? null : header == YesOrNo.YES,
          comments == null ? null : comments == YesOrNo.YES);
    }

    private static char character(String name) {
      return switch (name) {
        case "tab", "\\t" -> '\t';
        case "space" -> ' ';
        default -> name.charAt(0);
      };
    }
  }

  static final class LibsvmOptions {
    @Option(
        names = "--zero-based",
        negatable = true,
        description =
            "LIBSVM: indices count from 0, not 1. Default: no, or for predict as in training.")
    @Nullable Boolean zeroBased;
  }

  @Option(
      names = "--format",
      paramLabel = "csv|libsvm|parquet|orc",
      description = "Default: what the start of the first file shows.")
  private @Nullable FileFormat declared;

  @Option(names = "--drop-incomplete", description = "Leave out rows with a missing value.")
  private boolean dropIncomplete;

  @Mixin private TextOptions text = new TextOptions();
  @Mixin private CsvOptions csv = new CsvOptions();
  @Mixin private LibsvmOptions libsvm = new LibsvmOptions();

  public void check(RunOptions options) {
    options.require(text.skipped >= 0, "--skip-lines must be at least 0");
    options.require(
        text.encoding.matches("\\p{Alnum}[\\w.:+-]*") && Charset.isSupported(text.encoding),
        "--encoding has no '" + text.encoding + "'. Try UTF-8, UTF-16 or windows-1252");
    options.require(
        csv.separator == null || csv.separator.matches("[^\"\\d.]|tab|\\\\t|space"),
        "--separator takes one character that is no digit, point or quote, or tab or space");
  }

  public boolean isZeroBased() {
    return Boolean.TRUE.equals(libsvm.zeroBased);
  }

  /**
   * Takes over how a pipeline's data was read, unless a flag says otherwise. Only the first index
   * needs this: without any other flag that it needs, a file is refused.
   */
  public void defaultTo(boolean zeroBased) {
    libsvm.zeroBased = Objects.requireNonNullElse(libsvm.zeroBased, zeroBased);
  }

  public ValueParser values() {
    return new ValueParser(text.decimalComma, dropIncomplete);
  }

  public FileFormat formatOf(DataFiles files) throws IOException {
    Optional<FileFormat> binary = files.binaryFormat();
    if (declared == null) {
      return binary.isPresent()
          ? binary.get()
          : LibsvmTable.resembles(asText(files)) ? FileFormat.LIBSVM : FileFormat.CSV;
    }
    if (binary.isPresent() ? binary.get() != declared : !declared.isText()) {
      String found = binary.map(format -> format.title() + ", ").orElse("");
      throw new IOException(
          "%s is %snot %s. Leave out --format"
              .formatted(files.parts().get(0), found, declared.title()));
    }
    return declared;
  }

  /** Fails with a usage error for a flag that none of the formats takes. */
  public void refuseOthers(List<FileFormat> formats, RunOptions options) {
    if (formats.stream().noneMatch(FileFormat::isText)) {
      options.refuse(new TextOptions(), formats.get(0).asChosen());
    }
    if (!formats.contains(FileFormat.CSV)) {
      options.refuse(new CsvOptions(), formats.get(0).asChosen());
    }
    if (!formats.contains(FileFormat.LIBSVM)) {
      options.refuse(new LibsvmOptions(), formats.get(0).asChosen());
    }
  }

  /** Finds the layout of text files at once. {@code width} is that of LIBSVM rows, or 0. */
  public TableOpener open(DataFiles files, FileFormat format, ColumnRequest request, int width)
      throws IOException {
    if (!format.isText()) {
      return spark -> ColumnarTable.open(spark, files, format, request);
    }
    Table table =
        format == FileFormat.CSV
            ? CsvDetector.detect(asText(files), csv.choices(), request)
            : LibsvmTable.of(asText(files), isZeroBased() ? 0 : 1, width, request);
    return spark -> table;
  }

  TextFiles asText(DataFiles files) {
    return new TextFiles(files, text.encoding, text.skipped);
  }
}
