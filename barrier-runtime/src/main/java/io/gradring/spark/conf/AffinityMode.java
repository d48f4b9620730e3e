package io.gradring.spark.conf;

/** The values of {@code spark.gradring.affinity}. */
public enum AffinityMode {
  AUTO,
  OFF
}
