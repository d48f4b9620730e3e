package io.gradring.cli.io.table;

import java.io.IOException;
import org.apache.hadoop.fs.Path;

/**
 * A table in text files, which can also be read line by line. Spark's readers do not count lines.
 */
public interface LineTable extends Table {
  interface ExampleConsumer {
    void accept(Example example) throws IOException;
  }

  void readLines(Path file, ExampleConsumer consumer) throws IOException;

  default void readLines(ExampleConsumer consumer) throws IOException {
    for (Path part : files().parts()) {
      readLines(part, consumer);
    }
  }
}
