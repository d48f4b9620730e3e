package io.gradring.transport.agreement;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** The comparison of queued calls, on enough ranks for a tree of three levels. */
class QueuedCallCheckTest {
  private static final int RANKS = 11;
  private static final int CALLS = 1000;

  private final AtomicLong maxConfirmed = new AtomicLong();

  @Test
  void confirmsCallsThatMatch() {
    compare(-1);
    assertThat(maxConfirmed).hasValue(CALLS);
  }

  @Test
  void confirmsNothingFromTheFirstCallThatALeafMakesDifferently() {
    assertThatThrownBy(() -> compare(700))
        .hasMessageContainingAll(
            "rank 1: the ranks' calls differ",
            "allReduceOnStream(5 x INT32, SUM) #700",
            "rank 10 is in allReduceOnStream(6 x INT32, SUM) #700");
    assertThat(maxConfirmed).hasValueLessThan(700);
  }

  private void compare(int oddCall) {
    new ThreadRanks()
        .over(Transport.TCP, QueuedCallCheck.SOCKETS_PER_PEER)
        .checkTransports(
            RANKS,
            (transport, health) -> {
              QueuedCallCheck check = transport.newQueuedCallCheck();
              for (int number = 1; number <= CALLS; number++) {
                int count = number == oddCall && health.rank() == RANKS - 1 ? 6 : 5;
                CallSignature call =
                    new CallSignature()
                        .set(
                            Collective.ALL_REDUCE,
                            DataType.INT32,
                            count,
                            Op.SUM,
                            CallSignature.NO_ROOT);
                check.add(transport.world().agreement(), call.queued().at(0, number));
              }
              new Waiter(health, ThreadRanks.LIMIT)
                  .until(
                      () -> {
                        check.advance();
                        maxConfirmed.accumulateAndGet(check.confirmed(), Math::max);
                        return check.isSettled();
                      },
                      Waiter.subject("the check", "its confirmation"));
              transport.finish(new CallSignature().set(Collective.FINISH));
            });
  }
}
