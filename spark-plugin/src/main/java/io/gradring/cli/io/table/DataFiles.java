package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkThrowable;
import org.apache.spark.util.SerializableConfiguration;

/** A file, or the parts in a folder in the order of their names, and the flag that named them. */
public record DataFiles(
    String flag, Path path, List<Path> parts, long bytes, SerializableConfiguration hadoop)
    implements Serializable {
  private static final int HEAD_BYTES = 64;

  /**
   * A control character that no text has. Both binary formats have some right after their magic.
   */
  private static final String BINARY = "(?s).*[\\x00-\\x08\\x0e-\\x1f].*";

  public static DataFiles list(String flag, String name, Configuration hadoop) throws IOException {
    FileSystem files = new Path(name).getFileSystem(hadoop);
    Path path = files.makeQualified(new Path(name));
    if (!files.exists(path)) {
      throw new IOException(path + " does not exist. " + flag + " names a file or a folder");
    }
    List<FileStatus> parts = new ArrayList<>();
    if (files.getFileStatus(path).isDirectory()) {
      addParts(files, path, parts);
    } else {
      parts.add(files.getFileStatus(path));
    }
    return new DataFiles(
        flag,
        path,
        parts.stream().map(FileStatus::getPath).sorted().toList(),
        parts.stream().mapToLong(FileStatus::getLen).sum(),
        new SerializableConfiguration(hadoop));
  }

  private static void addParts(FileSystem files, Path folder, List<FileStatus> parts)
      throws IOException {
    for (FileStatus entry : files.listStatus(folder)) {
      if (entry.getPath().getName().equals("_delta_log")) {
        throw new IOException(
            folder
                + " is a Delta table, whose files also hold deleted rows. Write its rows as"
                + " Parquet");
      } else if (isHidden(entry.getPath())) {
        continue;
      }
      if (entry.isDirectory()) {
        addParts(files, entry.getPath(), parts);
      } else {
        parts.add(entry);
      }
    }
  }

  /** Spark's readers pass over such files, as they do over {@code _SUCCESS} and checksums. */
  private static boolean isHidden(Path file) {
    return file.getName().matches("\\..*|_[^=]*");
  }

  boolean hasHidden() {
    return parts.stream().anyMatch(DataFiles::isHidden);
  }

  void refuseHidden() throws IOException {
    if (hasHidden()) {
      throw new IOException(
          path + ": Spark passes over a file whose name starts with _ or a point. Rename it");
    }
  }

  /** Escapes a path for Spark's readers, which take it as a pattern. */
  public static String literal(Path file) {
    return file.toString().replaceAll("[\\\\*?\\[\\]{}]", "\\\\$0");
  }

  /** Parquet or ORC, if the first file starts as one does. */
  public Optional<FileFormat> binaryFormat() throws IOException {
    if (parts.isEmpty()) {
      throw noRows();
    }
    try (InputStream in = parts.get(0).getFileSystem(hadoop.value()).open(parts.get(0))) {
      String head = new String(in.readNBytes(HEAD_BYTES), StandardCharsets.ISO_8859_1);
      return Optional.ofNullable(
          head.matches("PAR1" + BINARY)
              ? FileFormat.PARQUET
              : head.matches("ORC" + BINARY) ? FileFormat.ORC : null);
    }
  }

  /** Smaller splits than Spark's, so that the slots finish a large file together. */
  public static SparkConf configure(SparkConf conf) {
    return conf.setIfMissing("spark.sql.files.maxPartitionBytes", "32m");
  }

  public IOException noRows() {
    return new IOException(path + " has no complete rows. Give " + flag + " a file with examples");
  }

  public IOException unreadable(Path file, Throwable cause) {
    return new IOException(
        "Cannot read "
            + file
            + " ("
            + StringUtils.substringBefore(ExceptionUtils.getRootCause(cause).getMessage(), "\n")
            + "). --data and --test-data take whole files that every executor can read",
        cause);
  }

  /** Runs Spark's work on these files. Its failure has the cause under pages of stack traces. */
  public <T> T reading(Supplier<T> work) throws IOException {
    try {
      return work.get();
    } catch (Exception e) {
      if (e instanceof SparkThrowable) {
        throw unreadable(path, e);
      }
      throw e;
    }
  }
}
