package io.gradring.cli.predict;

import com.univocity.parsers.csv.CsvWriter;
import com.univocity.parsers.csv.CsvWriterSettings;
import io.gradring.cli.io.table.ValueParser;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/** Writes one CSV file in UTF-8, in which a spreadsheet takes no text for a formula. */
record CsvOutput(char separator, boolean decimalComma) {
  /** What starts a formula, also in the full-width forms of East Asian keyboards. */
  private static final Pattern FORMULA = Pattern.compile("[\\t\\r]|\\s*[-=+@－＝＋＠]");

  /** The file gets its name only when it is whole. */
  void write(
      Path file, Configuration hadoop, List<String> header, Iterator<List<@Nullable Object>> rows)
      throws IOException {
    FileSystem store = file.getFileSystem(hadoop);
    // A checksum beside the file would make it unreadable for Spark once the user has edited it.
    FileSystem files = store instanceof LocalFileSystem local ? local.getRaw() : store;
    Path partial = new Path(file.getParent(), "." + file.getName() + "." + UUID.randomUUID());
    try {
      try (Writer text = new OutputStreamWriter(files.create(partial), StandardCharsets.UTF_8)) {
        CsvWriter csv = new CsvWriter(text, settings());
        csv.writeRow(header.stream().map(this::format).toArray(String[]::new));
        rows.forEachRemaining(
            row -> csv.writeRow(row.stream().map(this::format).toArray(String[]::new)));
        csv.flush();
      }
      if (!files.rename(partial, file)) {
        throw new IOException("Cannot write " + file + ". Give --out another name");
      }
    } finally {
      files.delete(partial, false);
    }
  }

  private CsvWriterSettings settings() {
    CsvWriterSettings settings = new CsvWriterSettings();
    settings.getFormat().setDelimiter(separator);
    settings.trimValues(false);
    // A spreadsheet may split at another separator than ours.
    settings.setQuotationTriggers(
        decimalComma ? new char[] {';', '\t', '"', '\r'} : new char[] {',', ';', '\t', '"', '\r'});
    settings.setNormalizeLineEndingsWithinQuotes(false);
    return settings;
  }

  private @Nullable String format(@Nullable Object cell) {
    if (cell instanceof String text) {
      return FORMULA.matcher(text).lookingAt() && !ValueParser.looksNumeric(text)
          ? "'" + text
          : text;
    }
    return cell == null ? null : decimalComma ? cell.toString().replace('.', ',') : cell.toString();
  }
}
