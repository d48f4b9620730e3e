package io.gradring.cli.io.text;

import java.io.IOException;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.fs.Path;

/** A non-blank line of a data file, with its path and line number for error messages. */
record NumberedLine(Path file, long number, String text) {
  private static final int MOST_QUOTED = 40;

  static String quote(String value) {
    return "'" + StringUtils.abbreviate(value, MOST_QUOTED) + "'";
  }

  IOException problem(String cause) {
    return new IOException(file + ", line " + number + ": " + cause);
  }
}
