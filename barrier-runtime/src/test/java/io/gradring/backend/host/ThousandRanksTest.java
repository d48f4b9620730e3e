package io.gradring.backend.host;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.comm.CommunicatorContract;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.Timeout;

/**
 * The contract on 1,024 ranks, as threads on 64 hosts. Only some of its tests run unless {@code
 * gradring.wholeContract} is true.
 */
@Tag("slow")
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class ThousandRanksTest extends CommunicatorContract {
  private static final int RANKS_PER_HOST = 16;
  private static final Set<String> ALWAYS =
      Set.of(
          "runsEveryCollectiveOnLongTensors",
          "splitsByColourAndOrdersByKey",
          "exchangesObjectsOfAnySize",
          "holdsEveryRankAtABarrier",
          "refusesCountsThatDifferSlightly",
          "refusesAWorkerThatReturnsEarly");

  @BeforeEach
  void choose(TestInfo test) {
    Needs.bridge();
    assumeTrue(
        Boolean.getBoolean("gradring.wholeContract")
            || ALWAYS.contains(test.getTestMethod().orElseThrow().getName()));
  }

  @Override
  protected Ranks ranks() {
    return new ThreadRanks()
        .onHosts(rank -> rank / RANKS_PER_HOST)
        .waitingAtMost(Duration.ofMinutes(3));
  }

  @Override
  protected int size() {
    return 64 * RANKS_PER_HOST;
  }

  @Override
  protected IntStream sizes() {
    return IntStream.of(size() - 7, size());
  }

  /** Long enough for two carriers on each host. */
  @Override
  protected int longCount() {
    return 33_013;
  }

  @Override
  protected int maxInAllParts() {
    return 11 * size();
  }
}
