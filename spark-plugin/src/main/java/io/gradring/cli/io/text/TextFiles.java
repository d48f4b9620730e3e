package io.gradring.cli.io.text;

import io.gradring.cli.io.LabelledDataFrames;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/** A file, or the parts in a folder in the order of their names, and the flag that named them. */
public record TextFiles(
    String flag, Path path, List<Path> parts, TextFileReader.ReadSettings source)
    implements Serializable {
  private static final int SAMPLE_LINES = 1000;
  private static final int SAMPLE_CHARACTERS = 1 << 23;

  static TextFiles list(String flag, String name, TextFileReader.ReadSettings source)
      throws IOException {
    FileSystem files = new Path(name).getFileSystem(source.hadoop().value());
    Path path = files.makeQualified(new Path(name));
    if (!files.exists(path)) {
      throw new IOException(path + " does not exist. " + flag + " names a file or a folder");
    }
    List<Path> parts = new ArrayList<>();
    for (FileStatus part : files.listStatus(path)) {
      // Spark leaves _SUCCESS and checksums beside its parts.
      if (!part.getPath().equals(path) && part.getPath().getName().matches("[_.].*")) {
        continue;
      }
      if (part.isDirectory()) {
        throw new IOException(
            part.getPath() + " is a folder. " + flag + " names a file, or a folder of files alone");
      }
      parts.add(part.getPath());
    }
    parts.sort(Comparator.comparing(Path::getName));
    return new TextFiles(flag, path, parts, source);
  }

  /** The first lines, which are all that the driver reads. */
  public List<NumberedLine> sample() throws IOException {
    List<NumberedLine> sample = new ArrayList<>();
    long characters = 0;
    for (Path part : parts) {
      try (TextFileReader lines = new TextFileReader(part, source)) {
        for (NumberedLine line = lines.next(); line != null; line = lines.next()) {
          sample.add(line);
          characters += line.text().length();
          if (sample.size() == SAMPLE_LINES || characters > SAMPLE_CHARACTERS) {
            return sample;
          }
        }
      }
    }
    if (sample.isEmpty()) {
      throw noRows();
    }
    return sample;
  }

  IOException noRows() {
    return new IOException(path + " has no complete rows. Give " + flag + " a file with examples");
  }

  /** Each part's number, in a partition of its own. */
  JavaRDD<Integer> numbers(SparkSession spark) {
    return LabelledDataFrames.partitionIndices(spark, parts.size());
  }

  TextFileReader open(int part) throws IOException {
    return new TextFileReader(parts.get(part), source);
  }
}
