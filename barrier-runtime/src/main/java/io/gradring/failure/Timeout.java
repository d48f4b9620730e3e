package io.gradring.failure;

import java.time.Duration;

/** The longest that something may be waited for, and the setting that says so. */
public record Timeout(Duration duration, String setting) {
  public String expired(String waitingFor) {
    return "timed out after "
        + format(duration)
        + " waiting for "
        + waitingFor
        + ". If it only needs longer, raise "
        + setting;
  }

  public static String format(Duration duration) {
    return duration.toMillis() < 1000 ? duration.toMillis() + " ms" : duration.toSeconds() + " s";
  }
}
