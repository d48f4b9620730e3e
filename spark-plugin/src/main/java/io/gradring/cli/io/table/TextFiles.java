package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.LineNumberReader;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.mutable.MutableLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.jspecify.annotations.Nullable;

/**
 * Text files, read with line numbers, which Spark's readers lack. That serves to find a file's
 * layout, and the line that an error is in.
 */
public record TextFiles(DataFiles files, String encoding, int skipped) implements Serializable {
  static final String BYTE_ORDER_MARK = "\uFEFF";

  private static final int SAMPLE_RECORDS = 1000;
  private static final int MAX_CHARACTERS = 1 << 23;

  interface RecordVisitor {
    /** Returns false to stop. */
    boolean visit(TextRecord record) throws IOException;
  }

  static boolean isUndecodable(String text) {
    return StringUtils.containsAny(text, '\uFFFD', '\0');
  }

  void checkDecoded(String text, Place place) throws IOException {
    if (isUndecodable(text)) {
      throw place.problem(
          "this is not "
              + encoding
              + " text. Give --encoding, such as UTF-16 or windows-1252 for a file from Excel. A"
              + " workbook must be saved as CSV, and a gzipped file's name must end in .gz");
    }
  }

  /** The first records, or with no {@code dialect} the first lines. */
  List<TextRecord> sample(@Nullable CsvDialect dialect) throws IOException {
    List<TextRecord> sample = new ArrayList<>();
    MutableLong characters = new MutableLong();
    for (Path part : files.parts()) {
      if (!part.equals(files.path()) && !part.getParent().equals(files.path())) {
        throw new IOException(
            part.getParent()
                + " is a folder. "
                + files.flag()
                + " names a file, or a folder of files alone");
      }
      RecordVisitor keep =
          record ->
              sample.add(record)
                  && sample.size() < SAMPLE_RECORDS
                  && characters.addAndGet(record.text().length()) < MAX_CHARACTERS;
      if (!read(part, dialect, keep)) {
        break;
      }
    }
    return sample;
  }

  /**
   * Visits the records, but for comments and the skipped lines. Returns false if the visitor
   * stopped.
   */
  boolean read(Path file, @Nullable CsvDialect dialect, RecordVisitor visitor) throws IOException {
    try (LineNumberReader lines = open(file)) {
      for (String line = next(lines, file); line != null; line = next(lines, file)) {
        Place place = new Place(file.toString(), lines.getLineNumber());
        if (place.line() <= skipped || line.isBlank()) {
          continue;
        }
        checkDecoded(line, place);
        if (dialect == null || !dialect.isComment(line, place)) {
          String text =
              dialect != null && dialect.endsInQuotes(line, false)
                  ? closeQuote(line, lines, file, dialect)
                  : line;
          if (!visitor.visit(new TextRecord(place, text))) {
            return false;
          }
        }
      }
      return true;
    }
  }

  /** The lines that {@code --skip-lines} passes over. */
  List<String> title(Path file) throws IOException {
    try (LineNumberReader lines = open(file)) {
      return lines.lines().limit(skipped).map(line -> line.replace(BYTE_ORDER_MARK, "")).toList();
    }
  }

  private String closeQuote(String first, LineNumberReader lines, Path file, CsvDialect dialect)
      throws IOException {
    Place place = new Place(file.toString(), lines.getLineNumber());
    StringBuilder text = new StringBuilder(first);
    for (String line = next(lines, file);
        line != null && text.length() < MAX_CHARACTERS;
        line = next(lines, file)) {
      text.append('\n').append(line);
      if (!dialect.endsInQuotes(line, true)) {
        checkDecoded(text.toString(), place);
        return text.toString();
      }
    }
    throw place.problem("a quote is not closed. Remove it, or close it");
  }

  private LineNumberReader open(Path file) throws IOException {
    Configuration hadoop = files.hadoop().value();
    CompressionCodec codec = new CompressionCodecFactory(hadoop).getCodec(file);
    try {
      InputStream stored = file.getFileSystem(hadoop).open(file);
      return new LineNumberReader(
          new InputStreamReader(
              codec == null ? stored : codec.createInputStream(stored), encoding));
    } catch (IOException e) {
      throw files.unreadable(file, e);
    }
  }

  private @Nullable String next(LineNumberReader lines, Path file) throws IOException {
    try {
      return StringUtils.remove(lines.readLine(), BYTE_ORDER_MARK);
    } catch (IOException e) {
      throw files.unreadable(file, e);
    }
  }
}
