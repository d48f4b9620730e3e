package io.gradring.cli;

import java.io.IOException;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.fs.Path;

/** A line of a data file that is not blank, with its place for messages. */
record Line(Path file, long number, String text) {
  private static final int MOST_QUOTED = 40;

  static String quote(String value) {
    return "'" + StringUtils.abbreviate(value, MOST_QUOTED) + "'";
  }

  IOException problem(String cause) {
    return new IOException(file + ", line " + number + ": " + cause);
  }
}
