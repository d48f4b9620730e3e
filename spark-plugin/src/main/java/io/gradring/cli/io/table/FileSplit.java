package io.gradring.cli.io.table;

import java.io.Serializable;
import java.net.URI;
import java.util.Comparator;
import org.apache.hadoop.fs.Path;

/** The part of a file that one task reads. Splits sort in the order of the data. */
public record FileSplit(String uri, long start) implements Comparable<FileSplit>, Serializable {
  public Path path() {
    return new Path(URI.create(uri));
  }

  @Override
  public int compareTo(FileSplit other) {
    return Comparator.comparing(FileSplit::path)
        .thenComparingLong(FileSplit::start)
        .compare(this, other);
  }
}
