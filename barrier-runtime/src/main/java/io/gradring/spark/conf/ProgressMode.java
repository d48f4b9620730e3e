package io.gradring.spark.conf;

/** The values of {@code spark.gradring.progress}. */
public enum ProgressMode {
  AUTO,
  BAR,
  LOG,
  OFF
}
