package org.apache.spark.launcher;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** spark-submit's own parser, which only this package may extend. */
public final class SubmitLine extends SparkSubmitOptionParser {
  private final Map<String, String> settings = new HashMap<>();

  private SubmitLine() {}

  /** Returns what --conf sets, and throws at an option that Spark does not know. */
  public static Map<String, String> settings(List<String> arguments) {
    SubmitLine line = new SubmitLine();
    line.parse(arguments);
    return line.settings;
  }

  @Override
  protected boolean handle(String option, String value) {
    if (option.equals(CONF)) {
      String[] pair = value.split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    return true;
  }

  @Override
  protected boolean handleUnknown(String word) {
    if (word.startsWith("-")) {
      throw new IllegalArgumentException("spark-submit has no option " + word);
    }
    return false;
  }

  @Override
  protected void handleExtraArgs(List<String> forTheJob) {}
}
