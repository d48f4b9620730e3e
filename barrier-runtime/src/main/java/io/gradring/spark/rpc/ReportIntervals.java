package io.gradring.spark.rpc;

import io.gradring.spark.conf.Settings;
import java.time.Duration;
import org.apache.commons.lang3.ObjectUtils;

/**
 * How often ranks report. The intervals grow with the ranks, so that the driver's load does not.
 */
public final class ReportIntervals {
  /** The driver then gets 200 messages of a kind in a second. */
  private static final Duration FOR_EACH_RANK = Duration.ofMillis(5);

  private static final Duration MIN_FOR_PROGRESS = Duration.ofMillis(500);

  /** How often a rank that waits tells its supervisor. */
  private static final Duration MIN_FOR_STALLS = Duration.ofSeconds(1);

  private final Duration shared;
  private final Duration quarterOfTimeout;

  public ReportIntervals(int ranks, Duration shortestTimeout) {
    this.shared = FOR_EACH_RANK.multipliedBy(ranks);
    this.quarterOfTimeout = shortestTimeout.dividedBy(4);
  }

  public static ReportIntervals of(AttemptSpec spec) {
    return new ReportIntervals(
        spec.workers(),
        ObjectUtils.min(
            spec.settings().get(Settings.START_TIMEOUT).duration(),
            spec.settings().get(Settings.TIMEOUT).duration()));
  }

  /** Rank 0 has the run's progress, and the others only their own counts. */
  Duration betweenProgress(int rank) {
    return rank == 0 ? MIN_FOR_PROGRESS : ObjectUtils.max(MIN_FOR_PROGRESS, shared);
  }

  /** Short enough that, at a timeout, the driver knows who is missing. */
  Duration betweenStalls() {
    return ObjectUtils.min(shared, quarterOfTimeout);
  }

  /** A rank that still waits says so again within this long. */
  public Duration stallExpiry() {
    return ObjectUtils.min(ObjectUtils.max(MIN_FOR_STALLS, shared), quarterOfTimeout)
        .multipliedBy(3);
  }
}
