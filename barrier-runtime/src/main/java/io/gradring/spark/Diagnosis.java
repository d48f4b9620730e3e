package io.gradring.spark;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** What {@link Gradring#doctor} found. Its text is the report. */
public record Diagnosis(List<Finding> findings) {
  /** How much a finding matters. */
  public enum Level {
    OK,
    /** Runs work, but perhaps not as they are meant to. */
    WARNING,
    /** Runs will fail. */
    PROBLEM
  }

  /** Unless it is {@code OK}, the text ends with the remedy. */
  public record Finding(Level level, String subject, String text) {}

  public Diagnosis {
    findings = List.copyOf(findings);
  }

  public boolean isHealthy() {
    return findings.stream().noneMatch(finding -> finding.level() == Level.PROBLEM);
  }

  @Override
  public String toString() {
    return findings.stream()
        .map(
            finding ->
                "%-8s %s: %s"
                    .formatted(
                        finding.level().name().toLowerCase(Locale.ROOT),
                        finding.subject(),
                        finding.text()))
        .collect(Collectors.joining(System.lineSeparator()));
  }
}
