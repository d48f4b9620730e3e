package io.gradring.cli.io.text;

import java.io.IOException;
import java.io.Serializable;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

/** Parses the lines of CSV or LIBSVM files into rows. */
interface TextFormat extends Serializable {
  /** A sparse vector is only as long as its highest index needs. A null label drops the row. */
  record ParsedRow(NumberedLine line, @Nullable String label, Vector features) {}

  /** Parses one file's lines, which must be given in order. */
  interface LineParser {
    /** Null for a header or a comment. */
    @Nullable ParsedRow parse(NumberedLine line) throws IOException;
  }

  LineParser parser();

  /** Describes the detected format, so that the user can check it. */
  String describe();

  /** The next row, past any header and comments, or null at the end. */
  static @Nullable ParsedRow next(TextFileReader lines, LineParser parser) throws IOException {
    for (NumberedLine line = lines.next(); line != null; line = lines.next()) {
      ParsedRow example = parser.parse(line);
      if (example != null) {
        return example;
      }
    }
    return null;
  }
}
