package io.gradring.transport.agreement;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.failure.RankFailure;
import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.ObjIntConsumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The comparison of another library's calls, on enough ranks for a tree of three levels. */
class ExternalCallCheckTest {
  private static final int RANKS = 11;
  private static final int LEAF = RANKS - 1;
  private static final long WORLD = 1;
  private static final long OTHER = 2;
  private static final long PAIR = -3;
  private static final Predicate<ExternalCallCheck> CONFIRMED = check -> check.unconfirmed() == 0;

  private final AtomicInteger passed = new AtomicInteger();
  private volatile boolean failed;

  @ParameterizedTest
  @EnumSource(names = {"AUTO", "TCP"})
  void confirmsSeriesThatRanksFillInDifferentOrders(Transport transport) {
    String longerThanAWrite = "é".repeat(20_000);
    run(
        transport,
        (check, rank) -> {
          check.define(OTHER, IntStream.range(0, RANKS).map(i -> LEAF - i).toArray(), "");
          for (int number = 0; number < 300; number++) {
            String text = number % 100 == 0 ? longerThanAWrite : "call" + number;
            check.add(rank % 2 == 0 ? WORLD : OTHER, text, text);
            check.add(rank % 2 == 0 ? OTHER : WORLD, text, text);
          }
        },
        CONFIRMED);
    assertThat(passed).hasValue(RANKS);
  }

  @Test
  void showsBothCallsAndConfirmsOnNoRank() {
    assertThatThrownBy(
            () ->
                run(
                    Transport.TCP,
                    (check, rank) -> {
                      check.add(WORLD, "same", "first of " + rank);
                      check.add(WORLD, rank == LEAF ? "odd" : "even", "second of " + rank);
                    },
                    CONFIRMED))
        .hasMessageContaining(
            "this rank is in second of 1 #2 here, but rank 10 is in second of 10 #2 here");
    assertThat(passed).hasValue(0);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, LEAF})
  void findsARankThatHasReturnedWithoutACall(int early) {
    assertThatThrownBy(
            () ->
                run(
                    Transport.TCP,
                    (check, rank) -> {
                      if (rank != early) {
                        check.add(WORLD, "sum", "sum");
                      }
                    },
                    CONFIRMED))
        .hasMessageContaining("sum #1 here, but rank " + early + " is in the return from");
  }

  @Test
  void passesAMarkWithAReceiveThatIsStillOpen() {
    run(
        Transport.TCP,
        (check, rank) -> transfer(check, rank, 3),
        ExternalCallCheck::isComparedUpToMark);
    assertThat(passed).hasValue(RANKS);
  }

  @Test
  void passesNoMarkBehindATransferThatDiffers() {
    assertThatThrownBy(
            () ->
                run(
                    Transport.TCP,
                    (check, rank) -> transfer(check, rank, 3, 7),
                    ExternalCallCheck::isComparedUpToMark))
        .hasMessageContaining("half of 3 #1, but rank 7 is in half of 7 #1");
    assertThat(passed).hasValueLessThan(RANKS);
  }

  private static void transfer(ExternalCallCheck check, int rank, int... makers) {
    if (IntStream.of(makers).anyMatch(maker -> maker == rank)) {
      check.define(PAIR, new int[] {3, 7}, "");
      check.add(PAIR, "size " + rank, "half of " + rank);
    }
    check.advance();
    check.mark();
  }

  /** A rank that has reached the goal goes on serving the others, as the watchdog does. */
  private void run(
      Transport transport,
      ObjIntConsumer<ExternalCallCheck> calls,
      Predicate<ExternalCallCheck> goal) {
    new ThreadRanks()
        .over(transport, 0)
        .checkTransports(
            RANKS,
            (rankTransport, health) -> {
              try (ExternalCallCheck check = rankTransport.newExternalCallCheck()) {
                check.define(WORLD, IntStream.range(0, RANKS).toArray(), " here");
                calls.accept(check, health.rank());
                Waiter waiter = new Waiter(health, ThreadRanks.LIMIT);
                advanceUntil(waiter, check, goal);
                if (CONFIRMED.equals(goal)) {
                  check.markReturn();
                }
                passed.incrementAndGet();
                advanceUntil(waiter, check, any -> passed.get() == RANKS);
                rankTransport.finish(new CallSignature().set(Collective.FINISH));
              } catch (RankFailure e) {
                failed = true;
                throw e;
              }
            });
  }

  /** A run's driver would end the ranks that have no link to one that failed. */
  private void advanceUntil(
      Waiter waiter, ExternalCallCheck check, Predicate<ExternalCallCheck> goal) {
    waiter.until(
        () -> {
          if (failed) {
            throw RankFailure.secondary("another rank has failed", null);
          }
          check.advance();
          return goal.test(check);
        },
        Waiter.subject("the check", "its goal"));
  }
}
