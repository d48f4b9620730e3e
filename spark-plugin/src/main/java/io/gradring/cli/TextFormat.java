package io.gradring.cli;

import java.io.IOException;
import java.io.Serializable;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

/** Turns the lines of CSV or LIBSVM files into examples. */
interface TextFormat extends Serializable {
  /** A sparse vector is only as long as its highest index needs. A null label drops the row. */
  record Example(Line line, @Nullable String label, Vector features) {}

  /** Takes one file's lines in order. */
  interface Parser {
    /** Null for a header or a comment. */
    @Nullable Example parse(Line line) throws IOException;
  }

  Parser parser();

  /** What was taken for what, so that the user can check it. */
  String describe();

  /** Reads on to the next example, and returns null at the end. */
  static @Nullable Example next(Lines lines, Parser parser) throws IOException {
    for (Line line = lines.next(); line != null; line = lines.next()) {
      Example example = parser.parse(line);
      if (example != null) {
        return example;
      }
    }
    return null;
  }
}
