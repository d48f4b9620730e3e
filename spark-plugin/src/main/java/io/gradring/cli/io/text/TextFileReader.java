package io.gradring.cli.io.text;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Serializable;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.spark.util.SerializableConfiguration;
import org.jspecify.annotations.Nullable;

/** Reads a text file line by line, and decompresses it if its extension names a codec. */
final class TextFileReader implements Closeable {
  private static final String BYTE_ORDER_MARK = "\uFEFF";
  private static final String UNDECODABLE = "\uFFFD\0";

  record ReadSettings(String encoding, int skipped, SerializableConfiguration hadoop)
      implements Serializable {}

  private final Path file;
  private final ReadSettings source;
  private final BufferedReader reader;
  private long number;

  TextFileReader(Path file, ReadSettings source) throws IOException {
    this.file = file;
    this.source = source;
    Configuration hadoop = source.hadoop().value();
    CompressionCodec codec = new CompressionCodecFactory(hadoop).getCodec(file);
    try {
      InputStream stored = file.getFileSystem(hadoop).open(file);
      reader =
          new BufferedReader(
              new InputStreamReader(
                  codec == null ? stored : codec.createInputStream(stored), source.encoding()));
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  /** The next line that is neither blank nor skipped, or null at the end. */
  @Nullable NumberedLine next() throws IOException {
    for (String text = read(); text != null; text = read()) {
      NumberedLine line = new NumberedLine(file, ++number, text.replace(BYTE_ORDER_MARK, ""));
      if (number <= source.skipped() || line.text().isBlank()) {
        continue;
      }
      if (StringUtils.containsAny(text, UNDECODABLE)) {
        throw line.problem(
            "this is not "
                + source.encoding()
                + " text. Give --encoding, such as UTF-16 or windows-1252 for a file from Excel. A"
                + " workbook must be saved as CSV, and a gzipped file's name must end in .gz");
      }
      return line;
    }
    return null;
  }

  @Override
  public void close() throws IOException {
    reader.close();
  }

  private @Nullable String read() throws IOException {
    try {
      return reader.readLine();
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  private IOException unreadable(IOException cause) {
    return new IOException(
        "Cannot read "
            + file
            + " ("
            + cause.getMessage()
            + "). --data and --test-data take whole files that every executor can read",
        cause);
  }
}
