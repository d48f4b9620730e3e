package io.gradring.backend.nccl;

import static io.gradring.DataType.INT32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.Tensor;
import io.gradring.failure.RankHealth;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.Eventually;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.ranks.Unsupervised;
import io.gradring.transport.Group;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.LocalProcess;
import io.gradring.transport.mesh.MeshOptions;
import io.gradring.transport.mesh.MeshOptions.Transport;
import io.gradring.transport.tcp.ConnectOptions;
import io.gradring.transport.tcp.Secret;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Sends and receives, given that NCCL connects a group's new peers before it moves anything. */
class NcclTransfersIT extends SimulatedRuns {
  private static final int COUNT = 1000;

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void aRelayEndsWhenItsPeersAreNewAndWhenTheyAreConnected(int ranksInAJvm) {
    ranks()
        .onHosts(rank -> rank / ranksInAJvm)
        .check(
            3,
            comm -> {
              for (int round = 1; round <= 3; round++) {
                Tensor in = comm.tensor(INT32, COUNT);
                if (comm.rank() == 0) {
                  comm.sendReceive(filled(comm, round), 1, in, 2);
                } else {
                  comm.receive(in, comm.rank() - 1);
                  comm.send(in, (comm.rank() + 1) % 3);
                }
                assertThat(ints(in)).containsOnly(round);
              }
            });
  }

  /** Each round is a permutation, in which some ranks make two calls in place of a sendReceive. */
  @ParameterizedTest
  @CsvSource({"1, false", "2, false", "3, false", "4, false", "1, true", "4, true"})
  void anyPatternThatTheHostBackendAllowsEnds(int ranksInAJvm, boolean oldest) {
    new ThreadRanks()
        .onNccl(oldest ? Project.simulated("old/libnccl-2.7.so").toString() : "")
        .onHosts(rank -> rank / ranksInAJvm)
        .check(
            4,
            world -> {
              Random shared = new Random(ranksInAJvm);
              Communicator comm = world;
              for (int round = 0; round < 40; round++) {
                if (round % 10 == 9) {
                  comm = world.split(0, 0); // Its peers are new again.
                }
                permute(comm, shared, 10 * round);
              }
            });
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void noKernelWaitsForARankOfTheSameJvmThatHasNotArrived(boolean connected) {
    List<Thread> waiting = new CopyOnWriteArrayList<>();
    ranks()
        .onHosts(rank -> rank == 1 ? 1 : 0)
        .check(
            3,
            comm -> {
              Tensor values = filled(comm, comm.rank());
              Tensor in = comm.tensor(INT32, COUNT);
              if (connected) {
                comm.sendReceive(values, (comm.rank() + 1) % 3, in, (comm.rank() + 2) % 3);
              }
              comm.barrier();
              long launched = Simulation.counter("collectives");
              comm.barrier();
              if (comm.rank() == 0) {
                waiting.add(Thread.currentThread());
                comm.receive(in, 2);
                assertThat(ints(in)).containsOnly(2);
              } else if (comm.rank() == 2) {
                Eventually.holds(
                    () ->
                        assertThat(waiting)
                            .anyMatch(thread -> thread.getState() == Thread.State.TIMED_WAITING));
                assertThat(Simulation.counter("collectives")).isEqualTo(launched);
                comm.send(values, 0);
              }
            });
  }

  @Test
  void theOldestNcclSendsAmongSomeOfAJvmsRanks() {
    new ThreadRanks()
        .onNccl(Project.simulated("old/libnccl-2.7.so").toString())
        .check(
            3,
            comm -> {
              Tensor values = filled(comm, comm.rank());
              if (comm.rank() == 0) {
                comm.send(values, 1);
              } else if (comm.rank() == 1) {
                comm.receive(values, 0);
                assertThat(ints(values)).containsOnly(0);
              }
            });
  }

  /** Rank 1 has begun a collective, and not waited for it, which rank 0 has yet to reach. */
  @Test
  void halvesThatFollowDifferentNumbersOfCollectivesAreAMismatch() {
    Secret secret = new Secret(false);
    new ThreadRanks()
        .check(
            2,
            comm -> {
              MeshOptions options =
                  new MeshOptions(
                      2,
                      "host",
                      "host",
                      LocalProcess.THIS,
                      new ConnectOptions(secret, InetAddress.getLoopbackAddress(), 0, 0, LONG),
                      Transport.AUTO,
                      0,
                      MeshOptions.DEFAULT_SLOT_BYTES,
                      LONG);
              RankHealth health = new RankHealth(comm.rank(), new Unsupervised());
              try (RankTransport transport =
                  RankTransport.join(options, health, comm::allGatherObject)) {
                Group group = transport.world();
                Runnable transfer;
                if (comm.rank() == 0) {
                  CallSignature send = new CallSignature().set(Collective.SEND, INT32, 4, null, 1);
                  transfer = () -> group.transfer(send, 0, null, 0);
                } else {
                  group.agreement().begin(new CallSignature().set(Collective.BARRIER));
                  CallSignature receive =
                      new CallSignature().set(Collective.RECEIVE, INT32, 4, null, 0);
                  transfer = () -> group.transfer(null, 0, receive, 0);
                }
                assertThatThrownBy(transfer::run)
                    .hasMessageContainingAll(
                        "calls differ", "send(4 x INT32", "receive(4 x INT32", "has begun 1");
                comm.barrier();
              }
            });
  }

  private static void permute(Communicator comm, Random shared, int base) {
    List<Integer> next = new ArrayList<>(IntStream.range(0, comm.size()).boxed().toList());
    Collections.shuffle(next, shared);
    int inTwoCalls = shared.nextInt(1 << comm.size());
    boolean receiveFirst = shared.nextBoolean();
    int to = next.get(comm.rank());
    int from = next.indexOf(comm.rank());
    // Four ranks have at most one cycle of three or more, and its lowest rank must do both at once.
    boolean lowest = comm.rank() < Math.min(to, from);
    Tensor out = filled(comm, base + comm.rank());
    Tensor in = comm.tensor(INT32, COUNT);
    if (to == from || lowest || (inTwoCalls >> comm.rank() & 1) == 0) {
      comm.sendReceive(out, to, in, from);
    } else if (receiveFirst) {
      comm.receive(in, from);
      comm.send(out, to);
    } else {
      comm.send(out, to);
      comm.receive(in, from);
    }
    assertThat(ints(in)).containsOnly(base + from);
  }

  private static Tensor filled(Communicator comm, int value) {
    int[] values = new int[COUNT];
    Arrays.fill(values, value);
    Tensor tensor = comm.tensor(INT32, COUNT);
    tensor.copyFrom(values);
    return tensor;
  }

  private static int[] ints(Tensor tensor) {
    int[] values = new int[COUNT];
    tensor.copyTo(values);
    return values;
  }
}
