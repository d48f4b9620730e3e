package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.failure.RankFailure.Kind;
import io.gradring.spark.rpc.Messages.Failed;
import io.gradring.spark.rpc.Messages.FromRank;
import io.gradring.spark.rpc.Messages.Stalled;
import io.gradring.spark.rpc.Messages.Started;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class FailureTrackerTest {
  private final FailureTracker tracker = new FailureTracker(4, Duration.ofMinutes(10), 0);

  @Test
  void theCauseIsTheFirstFailureThatDoesNotFollowFromAnother() {
    tracker.record(0, failed(0, Kind.SECONDARY));
    tracker.record(0, failed(1, Kind.SECONDARY));
    assertThat(tracker.cause()).isEmpty();

    tracker.record(0, failed(3, Kind.PRIMARY));
    tracker.record(0, failed(2, Kind.PRIMARY));

    assertThat(tracker.cause().orElseThrow().rank()).isEqualTo(3);
    assertThat(tracker.firstSecondary().orElseThrow().rank()).isZero();
  }

  @Test
  void saysWhoWaitsInWhatAndWhoIsMissing() {
    tracker.record(0, stalled(0, "barrier #1", 2));
    tracker.record(0, new FromRank(1, "host1", new Started("", "1", 0)));
    tracker.record(0, stalled(2, "barrier #1", 7));

    assertThat(tracker.describeWaits(0))
        .isEqualTo(
            "Missing: rank 1 on host1; rank 3, which never joined. Waiting in barrier #1: rank 0 on"
                + " host0; rank 2 on host2");
    assertThat(tracker.longestWait(0)).hasSeconds(7);
  }

  @Test
  void aRankThatHasStoppedReportingItsWaitIsMissing() {
    FailureTracker impatient = new FailureTracker(1, Duration.ZERO, 0);
    impatient.record(0, stalled(0, "barrier #1", 2));

    assertThat(impatient.describeWaits(0)).isEqualTo("Missing: rank 0 on host0");
    assertThat(impatient.longestWait(0)).isZero();
  }

  @Test
  void namesOnlyTheFirstOfManyRanks() {
    assertThat(new FailureTracker(1000, Duration.ofMinutes(10), 0).describeWaits(0))
        .endsWith("rank 15, which never joined and 984 more");
  }

  @Test
  void staysShortWhenManyRanksWaitInManyCalls() {
    FailureTracker many = new FailureTracker(1000, Duration.ofMinutes(10), 0);
    for (int rank = 0; rank < 999; rank++) {
      many.record(0, stalled(rank, "barrier #" + rank / 10, 2));
    }

    assertThat(many.describeWaits(0))
        .startsWith("Missing: rank 999, which never joined. Waiting in barrier #0: rank 0")
        .contains("rank 3 on host3 and 6 more")
        .endsWith("Waiting in other calls: 959 more")
        .hasSizeLessThan(600);
  }

  private static FromRank stalled(int rank, String operation, int seconds) {
    return new FromRank(rank, "host" + rank, new Stalled(operation, seconds * 1_000_000_000L));
  }

  private static FromRank failed(int rank, Kind kind) {
    return new FromRank(rank, "host" + rank, new Failed(kind, "it failed", null));
  }
}
