package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.failure.RankFailure.Kind;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.driver.StartProgress.Phase;
import io.gradring.spark.driver.StartProgress.Status;
import io.gradring.spark.rpc.ExceptionTrace;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.rpc.Scheduling;
import java.time.Duration;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;

/** Attempts of four workers that could do with two. Times are seconds since the attempt began. */
class AttemptRulesTest {
  private final FailureTracker reports = new FailureTracker(4, Duration.ofSeconds(3), 0);
  private final SparkConf conf =
      new SparkConf(false)
          .set("spark.gradring.timeout", "60s")
          .set("spark.gradring.startTimeout", "100s");
  private Scheduling scheduling = Scheduling.BARRIER;
  private StartProgress start = StartProgress.beginningAt(0);
  private Optional<String> taskFailure = Optional.empty();
  private Optional<String> goneExecutor = Optional.empty();
  private int slots = 4;
  private int freeSlots = 0;

  @Test
  void makingTheInputHasNoDeadlineAndWaitingForSlotsHas() {
    assertThat(see(5000, Status.of(Phase.MAKING_INPUT))).isEqualTo("go on");
    assertThat(see(5100, Status.of(Phase.WAITING))).isEqualTo("go on");
    assertThat(at(5101)).startsWith("fail").contains("4 task slots", "spark.gradring.startTimeout");
    assertThat(see(5102, Status.of(Phase.STARTED))).isEqualTo("go on");
  }

  @Test
  void aBarrierStageTakesFewerSlotsAfterAsLongAsItsInputTook() {
    freeSlots = 3;
    see(20, Status.of(Phase.MAKING_INPUT));
    assertThat(see(40, Status.of(Phase.WAITING))).isEqualTo("go on");
    assertThat(at(41)).startsWith("TOO_FEW_SLOTS 3");
    assertThat(see(41, Status.of(Phase.LAUNCHED))).isEqualTo("go on");
    freeSlots = 1;
    assertThat(see(41, Status.of(Phase.WAITING))).isEqualTo("go on");
  }

  @Test
  void aGangWaitsAnewAfterEachArrivalAndThenMakesDo() {
    scheduling = Scheduling.GANG;
    see(1, gang(2, 0, 0));
    assertThat(see(10, gang(3, 0, 0))).isEqualTo("go on");
    assertThat(at(20)).isEqualTo("go on");
    assertThat(at(21)).startsWith("TOO_FEW_SLOTS 3");
    scheduling = Scheduling.PROBE;
    assertThat(at(21)).isEqualTo("release");
  }

  @Test
  void aGangThatIsTooSmallGivesWayOrFailsOnceNoOtherRunHoldsSlots() {
    scheduling = Scheduling.GANG;
    see(1, gang(1, 1, 0));
    assertThat(see(500, gang(1, 1, 0))).isEqualTo("go on");
    assertThat(see(501, gang(1, 0, 1))).startsWith("TOO_FEW_SLOTS 4").contains("gives way");
    assertThat(see(600, gang(1, 0, 0))).isEqualTo("go on");
    assertThat(at(601)).startsWith("fail").contains("dynamic allocation gave it 1");
  }

  @Test
  void aFailureThatOnlyFollowsWaitsBrieflyForItsCause() {
    startRanks();
    hear(10, 0, failed(Kind.SECONDARY, "rank 1 left"));
    assertThat(at(11)).isEqualTo("go on");
    assertThat(at(12)).startsWith("RANK_LOST").endsWith("rank 1 left");
    hear(12, 1, failed(Kind.PRIMARY, "no such column\nTraceback"));
    taskFailure = Optional.of("ExecutorLostFailure");
    assertThat(at(12)).isEqualTo("fail no such column (rank 1 on host)\nTraceback");
  }

  @Test
  void onlyALossIsTriedAgain() {
    startRanks();
    taskFailure = Optional.of("Task 3: ExecutorLostFailure (killed)\nmore");
    assertThat(at(1)).startsWith("RANK_LOST").endsWith("ExecutorLostFailure (killed)");
    taskFailure = Optional.of("NullPointerException\n\tat a frame");
    assertThat(at(1)).isEqualTo("fail The run's job ended: NullPointerException");
    taskFailure = Optional.empty();
    goneExecutor = Optional.of("7");
    assertThat(at(1)).startsWith("RANK_LOST").endsWith("7 is gone");
    hear(1, 0, new Messages.Returned());
    assertThat(at(1)).isEqualTo("go on");
  }

  @Test
  void ranksLeaveAnExecutorOnlyWithRetriesAndRoom() {
    startRanks();
    hear(1, 0, new Messages.SavedForNotice(4));
    assertThat(at(1)).startsWith("DECOMMISSION");
    slots = 1;
    assertThat(at(1)).isEqualTo("go on");
    slots = 2;
    conf.set("spark.gradring.retries", "0");
    assertThat(at(1)).isEqualTo("go on");
  }

  @Test
  void aSilentRankIsFrozenUnlessTheDriverItselfStoodStill() {
    startRanks();
    IntStream.of(0, 1, 3).forEach(rank -> hear(65, rank, new Messages.Stalled("barrier", 1)));
    assertThat(at(70)).isEqualTo("go on");
    assertThat(at(71)).startsWith("fail").contains("executor of rank 2 on host.", "frozen");
    reports.onPoll(nanos(71));
    assertThat(at(71)).isEqualTo("go on");
  }

  @Test
  void resultsHaveADeadlineThatAShortTimeoutDoesNotCut() {
    startRanks();
    hear(10, 0, new Messages.Returned());
    assertThat(at(70)).isEqualTo("go on");
    assertThat(at(71)).contains("deliver their results", "spark.gradring.timeout");
    conf.set("spark.gradring.timeout", "2s");
    assertThat(at(110)).isEqualTo("go on");
    assertThat(at(111)).contains("deliver their results", "spark.gradring.startTimeout");
  }

  private void startRanks() {
    IntStream.range(0, 4).forEach(rank -> hear(0, rank, new Messages.Started("", "7", 0)));
    see(0, Status.of(Phase.STARTED));
  }

  private void hear(long seconds, int rank, Messages.Body body) {
    reports.record(nanos(seconds), new Messages.FromRank(rank, "host", body));
  }

  private String see(long seconds, Status status) {
    start = start.next(0, nanos(seconds), status);
    return at(seconds);
  }

  private String at(long seconds) {
    var rules =
        new AttemptRules(Settings.of(conf), scheduling, 4, 2, Duration.ofSeconds(10), false);
    var state =
        new AttemptRules.State(
            reports, start, taskFailure, goneExecutor, () -> slots, () -> freeSlots);
    return rules.decide(nanos(seconds), state).map(AttemptRulesTest::describe).orElse("go on");
  }

  private static String describe(AttemptRules.Decision decision) {
    if (decision instanceof AttemptRules.Retry retry) {
      Restart restart = retry.restart();
      return restart.reason + " " + restart.room + " " + restart.getMessage();
    }
    return decision instanceof AttemptRules.Fail fail
        ? "fail " + fail.failure().getMessage()
        : "release";
  }

  private static Status gang(int arrived, int othersRunning, int othersStarting) {
    return new Status(Phase.WAITING, arrived, othersRunning, othersStarting);
  }

  private static Messages.Failed failed(Kind kind, String message) {
    return new Messages.Failed(kind, message, ExceptionTrace.of(new IllegalStateException()));
  }

  private static long nanos(long seconds) {
    return Duration.ofSeconds(seconds).toNanos();
  }
}
