package io.gradring.cli.io.table;

import java.io.IOException;
import org.apache.commons.lang3.StringUtils;

/** A file and a line in it, for error messages. {@code line} is 0 if it is not known. */
public record Place(String file, long line) {
  private static final int MAX_QUOTED = 40;

  public static String quote(String value) {
    return "'" + StringUtils.abbreviate(value.replaceAll("\\R", " "), MAX_QUOTED) + "'";
  }

  public IOException problem(String cause) {
    return new IOException(file + (line > 0 ? ", line " + line : "") + ": " + cause);
  }
}
