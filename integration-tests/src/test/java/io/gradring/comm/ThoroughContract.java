package io.gradring.comm;

import static io.gradring.DataType.FLOAT32;
import static io.gradring.DataType.INT32;
import static io.gradring.comm.CommunicatorContract.filled;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.testing.ranks.Ranks;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** The contract, and what needs so many runs that only ranks which start quickly can afford it. */
public abstract class ThoroughContract extends CommunicatorContract {
  private static final List<Consumer<Communicator>> CALLS =
      List.of(
          comm -> comm.allReduce(new float[4], Op.SUM),
          comm -> comm.allReduce(new float[4], Op.MAX),
          comm -> comm.allReduce(new int[4], Op.SUM),
          comm -> comm.allReduce(new float[0], Op.SUM),
          comm -> comm.allReduce(comm.tensor(FLOAT32, 100_000), Op.SUM),
          comm -> comm.broadcast(new float[4], 0),
          comm -> comm.broadcast(new float[4], 1),
          comm -> comm.allGather(comm.tensor(INT32, 2), comm.tensor(INT32, 2L * comm.size())),
          comm -> comm.allGatherObject("x"),
          Communicator::barrier,
          comm -> {});

  @Test
  void refusesEveryPairOfDifferentCalls() {
    for (int odd = 0; odd < CALLS.size(); odd++) {
      for (int usual = 0; usual < odd; usual++) {
        List<Consumer<Communicator>> pair = List.of(CALLS.get(usual), CALLS.get(odd));
        int oddRank = (odd + usual) % size();
        assertMismatch(
            comm -> pair.get(comm.rank() == oddRank ? 1 : 0).accept(comm), "this rank is in");
      }
    }
  }

  @Test
  void refusesATransferThatMeetsACollectiveOrAnotherCount() {
    assertMismatch(
        comm -> {
          if (comm.rank() == 0) {
            comm.receive(comm.tensor(INT32, 4), 2);
          }
          comm.barrier();
        },
        "receive(4 x INT32, peer 2)",
        "barrier()");
    assertMismatch(
        comm -> {
          int n = comm.size();
          comm.sendReceive(
              comm.tensor(INT32, 4),
              (comm.rank() + 1) % n,
              comm.tensor(INT32, 5),
              (comm.rank() + n - 1) % n);
        },
        "send(4 x INT32",
        "receive(5 x INT32");
  }

  @Test
  void refusesAnEarlyReturnFromASplit() {
    assertMismatch(
        comm -> {
          Communicator all = comm.split(0, 0);
          if (comm.rank() != 0) {
            all.barrier();
          }
        },
        "of split 1",
        "return from the worker");
  }

  @Test
  void refusesASendReceiveThatItsOnePeerServesInTwoCalls() {
    assertMismatch(
        comm -> {
          if (comm.rank() == 0) {
            comm.sendReceive(filled(comm, 9, 1), 1, comm.tensor(INT32, 9), 1);
          } else if (comm.rank() == 1) {
            comm.send(filled(comm, 9, 1), 0);
            comm.receive(comm.tensor(INT32, 9), 0);
          }
        },
        "needs a sendReceive");
  }

  @Test
  void failsTheRunEvenIfTheWorkerSwallowsTheError() {
    assertMismatch(
        comm -> {
          assertThatThrownBy(() -> comm.allReduce(new int[comm.rank()], Op.SUM))
              .isInstanceOf(GradringException.class);
          assertThatThrownBy(comm::barrier).hasMessageContaining("already failed");
        },
        "allReduce");
  }

  @Test
  void freesThePeersOfAWorkerThatThrows() {
    Ranks.Check job =
        comm -> {
          if (comm.rank() == 1) {
            throw new IllegalStateException("boom");
          }
          comm.allReduce(comm.tensor(FLOAT32, 100_000), Op.SUM);
        };
    assertThatThrownBy(() -> ranks().check(size(), job)).hasMessageContainingAll("rank 1", "boom");
  }

  @Test
  void refusesUseAfterTheWorkerHasReturned() {
    Communicator[] kept = new Communicator[1];
    Tensor tensor =
        ranks()
            .run(
                1,
                comm -> {
                  kept[0] = comm;
                  return comm.tensor(INT32, 1000);
                })
            .get(0);
    assertThatThrownBy(() -> ints(tensor)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(kept[0]::barrier).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> kept[0].tensor(INT32, 1)).isInstanceOf(IllegalStateException.class);
    tensor.close();
  }
}
