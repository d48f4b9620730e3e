package io.gradring.spark.doctor;

/** The outcome of one check. Unless that passed, the text ends with what helps. */
public record CheckResult(Severity severity, String subject, String text) {
  /** Whether runs work, work but not as they are meant to, or fail. */
  public enum Severity {
    OK,
    WARNING,
    PROBLEM
  }
}
