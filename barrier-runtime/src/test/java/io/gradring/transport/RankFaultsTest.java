package io.gradring.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.gradring.Communicator;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.ThreadRanks;
import java.time.Duration;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Seeded faults on 3 to 64 ranks in this process, which no driver cancels. The long form is {@code
 * -DrankFaults=10000}.
 */
@Tag("slow")
class RankFaultsTest {
  private static final int AT_ONCE = 6;
  private static final int CALLS = 5;
  private static final int POINTS_IN_THE_START = 6;
  private static final long HANG_SECONDS = 50;

  @Test
  @Timeout(value = 2, unit = TimeUnit.HOURS)
  void noFaultGivesAHangOrAWrongResult() throws Exception {
    Needs.bridge();
    int faults = Integer.getInteger("rankFaults", 200);
    long seed = Long.getLong("seed", 1) * 1_000_000;
    Map<RankFault.Kind, Integer> struck = new EnumMap<>(RankFault.Kind.class);
    ExecutorService pool = Executors.newCachedThreadPool();
    Map<Long, Future<RankFault>> running = new LinkedHashMap<>();
    try {
      for (int total = 0; total < faults; ) {
        while (running.size() < AT_ONCE) {
          long next = seed++;
          running.put(next, pool.submit(() -> runWithFault(next)));
        }
        long oldest = running.keySet().iterator().next();
        RankFault fault =
            assertThat(running.remove(oldest))
                .as("seed %d", oldest)
                .succeedsWithin(Duration.ofSeconds(HANG_SECONDS))
                .actual();
        if (fault.hasStruck()) {
          struck.merge(fault.kind, 1, Integer::sum);
          total++;
        }
      }
      running
          .values()
          .forEach(run -> assertThat(run).succeedsWithin(Duration.ofSeconds(HANG_SECONDS)));
    } finally {
      pool.shutdown();
    }
    System.out.println("Faults that struck: " + struck);
    assertThat(struck).containsOnlyKeys(RankFault.Kind.values());
  }

  private static RankFault runWithFault(long seed) {
    Random random = new Random(new SplittableRandom(seed).nextLong());
    // Even in the logarithm, as the number of steps is.
    int size = (int) (3 * Math.pow(65 / 3.0, random.nextDouble()));
    RankFault fault = new RankFault(random, size, POINTS_IN_THE_START + 5 * CALLS);
    int perHost = 1 + random.nextInt(Math.min(size, 16)) + (random.nextInt(4) == 0 ? size : 0);
    int perJvm = 1 + random.nextInt(Math.min(perHost, 8));
    int hosts = (size + perHost - 1) / perHost;
    boolean interleaved = random.nextBoolean();
    ThreadRanks ranks =
        new ThreadRanks()
            .onHosts(rank -> interleaved ? rank % hosts : rank / perHost)
            .inJvms(rank -> rank / perJvm)
            .with(fault)
            .waitingAtMost(
                fault.kind.freezes() ? RankFault.FREEZE_TIMEOUT : Duration.ofSeconds(20));
    long script = random.nextLong();
    String run = "seed " + seed + ", " + size + " ranks on " + hosts + " hosts, " + fault;
    Queue<String> wrong = new ConcurrentLinkedQueue<>();
    Throwable failure =
        catchThrowable(() -> ranks.check(size, comm -> work(comm, new Random(script), wrong)));

    assertThat(wrong).as(run).isEmpty();
    if (failure != null) {
      assertThat(fault.hasStruck() || fault.kind.freezes())
          .as("%s failed by itself: %s", run, failure)
          .isTrue();
      // Only a frozen rank may be noticed as late as the deadline.
      assertThat(failure)
          .as(run)
          .hasMessageFindingMatch(
              "lost rank|cannot connect|link was closed|cancelled|a rank failed|"
                  + RankFault.DEATH
                  + (fault.kind.freezes() ? "|timed out" : ""));
    } else if (fault.hasStruck()) {
      assertThat(fault.kind).as("%s succeeded", run).isNotEqualTo(RankFault.Kind.DIES);
    }
    return fault;
  }

  private static void work(Communicator comm, Random script, Queue<String> wrong) {
    List<CheckedCall> calls = List.of(CheckedCall.values());
    for (int i = 0; i < CALLS; i++) {
      CheckedCall call = calls.get(script.nextInt(calls.size()));
      int count = (int) Math.pow(400_000.0 / comm.size(), script.nextDouble());
      if (!call.isRight(comm, count, script.nextInt(comm.size()))) {
        wrong.add(call + " of " + count + " on rank " + comm.rank());
      }
    }
  }
}
