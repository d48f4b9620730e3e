package io.gradring.cli.io.text;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.stream.LongStream;
import org.apache.hadoop.io.IOUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * Reads the rows of already checked files on executors. {@code classes} maps a label to its class
 * index, and is empty for a regression.
 */
record IndexedRowReader(
    TextFiles files, TextFormat format, int columns, Map<String, Integer> classes)
    implements Serializable {
  /** The label and features of one file's rows, keyed by their index in the whole data set. */
  Iterator<Tuple2<Long, Tuple2<Double, Vector>>> read(int part, long from, long to)
      throws IOException {
    TextFileReader lines = files.open(part);
    TaskContext.get()
        .addTaskCompletionListener((TaskCompletionListener) task -> IOUtils.closeStream(lines));
    TextFormat.LineParser parser = format.parser();
    return LongStream.range(from, to)
        .mapToObj(number -> new Tuple2<>(number, next(lines, parser)))
        .iterator();
  }

  private Tuple2<Double, Vector> next(TextFileReader lines, TextFormat.LineParser parser) {
    try {
      for (var example = TextFormat.next(lines, parser);
          example != null;
          example = TextFormat.next(lines, parser)) {
        String label = example.label();
        if (label != null) {
          return new Tuple2<>(
              classes.isEmpty()
                  ? ValueParser.plain(label)
                  : Objects.requireNonNull(classes.get(label)).doubleValue(),
              example.features() instanceof SparseVector sparse
                  ? Vectors.sparse(columns, sparse.indices(), sparse.values())
                  : example.features());
        }
      }
      throw new IOException(files.path() + " changed while it was read");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
