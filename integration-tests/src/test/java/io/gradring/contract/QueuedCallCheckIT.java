package io.gradring.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.core.Call;
import io.gradring.core.Collective;
import io.gradring.core.Waiter;
import io.gradring.testing.ThreadRanks;
import io.gradring.transport.MeshOptions.Transport;
import io.gradring.transport.QueuedCallCheck;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** The comparison of queued calls, on enough ranks for a tree of three levels. */
class QueuedCallCheckIT {
  private static final int RANKS = 11;
  private static final int CALLS = 1000;

  private final AtomicLong mostConfirmed = new AtomicLong();

  @Test
  void confirmsCallsThatMatch() {
    compare(-1);
    assertThat(mostConfirmed).hasValue(CALLS);
  }

  @Test
  void confirmsNothingFromTheFirstCallThatALeafMakesDifferently() {
    assertThatThrownBy(() -> compare(700))
        .hasMessageContainingAll(
            "rank 1: the ranks' calls differ",
            "allReduceOnStream(5 x INT32, SUM) #700",
            "rank 10 is in allReduceOnStream(6 x INT32, SUM) #700");
    assertThat(mostConfirmed).hasValueLessThan(700);
  }

  private void compare(int oddCall) {
    new ThreadRanks()
        .over(Transport.TCP, QueuedCallCheck.SOCKETS_PER_PEER)
        .checkMeshes(
            RANKS,
            (mesh, health) -> {
              QueuedCallCheck check = new QueuedCallCheck(mesh);
              for (int number = 1; number <= CALLS; number++) {
                int count = number == oddCall && health.rank() == RANKS - 1 ? 6 : 5;
                Call call =
                    new Call()
                        .set(Collective.ALL_REDUCE, DataType.INT32, count, Op.SUM, Call.NO_ROOT);
                check.add(mesh.world(), call.queued().at(0, number));
              }
              new Waiter(health, ThreadRanks.LIMIT)
                  .until(
                      () -> {
                        check.advance();
                        mostConfirmed.accumulateAndGet(check.confirmed(), Math::max);
                        return check.isSettled();
                      },
                      Waiter.subject("the check", "its confirmation"));
              mesh.finish(new Call().set(Collective.FINISH));
            });
  }
}
