package io.gradring.backend.host;

import static io.gradring.comm.CommunicatorContract.OPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.backend.host.algorithm.AlgorithmThresholds;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.comm.Case;
import io.gradring.comm.Case.Kind;
import io.gradring.comm.CommunicatorContract;
import io.gradring.testing.Eventually;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Seeded random programs of collectives on random layouts of hosts. */
class HostPropertiesTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6, 7, 8, 9})
  void everyCollectiveAgreesWithAPlainLoop(int size) {
    List<CpuLoops> loops = CpuLoops.available();
    for (int hosts : new int[] {1, 2, 3, size}) {
      Random random = new Random(100L * size + hosts);
      int[] layout = random.ints(size, 0, hosts).toArray();
      long seed = random.nextLong();
      new ThreadRanks()
          .withTinySegments()
          .onHosts(rank -> hosts == size ? rank : layout[rank])
          .over(Transport.AUTO, random.nextInt(4))
          .with(loops.get(random.nextInt(loops.size())))
          .sharingAtMost(random.nextBoolean() ? Long.MAX_VALUE : 4096)
          .check(size, comm -> runProgram(comm, seed, 60, 3000));
    }
  }

  /** More hosts than a step reaches, with one rank each or with uneven numbers in any order. */
  @ParameterizedTest
  @CsvSource({"10, 10", "19, 19", "23, 11", "67, 67"})
  void algorithmsOfSeveralStepsAgreeWithAPlainLoop(int size, int hosts) {
    int[] layout = new Random(size).ints(size, 0, hosts).toArray();
    new ThreadRanks()
        .withTinySegments()
        .onHosts(rank -> rank < hosts ? rank : layout[rank])
        .check(size, comm -> runProgram(comm, size, size > 32 ? 14 : 56, size > 32 ? 20 : 600));
  }

  @Test
  void leadersRelayAnAllToAllInSeveralWindows() {
    new ThreadRanks()
        .with(new AlgorithmThresholds(128, 1 << 20, 128, 512))
        .onHosts(rank -> rank % 9)
        .check(13, new Case(Kind.ALL_TO_ALL, DataType.INT32, Op.SUM, 101, 0, false, 1)::check);
  }

  @Test
  void objectsOfVeryDifferentLengthsTakeSeveralPasses() {
    int[] lengths = {0, 5 << 20, 33, 3 << 20, 1000};
    IntFunction<byte[]> ofRank =
        rank -> {
          byte[] bytes = new byte[lengths[rank]];
          new Random(rank).nextBytes(bytes);
          return bytes;
        };
    new ThreadRanks()
        .onHosts(rank -> rank % 3)
        .check(
            lengths.length,
            comm -> {
              byte[] mine = ofRank.apply(comm.rank());
              List<byte[]> all = comm.allGatherObject(mine);
              for (int rank = 0; rank < lengths.length; rank++) {
                byte[] expected = ofRank.apply(rank);
                assertThat(Arrays.mismatch(all.get(rank), expected)).isEqualTo(-1);
                assertThat(Arrays.mismatch(comm.broadcastObject(mine, rank), expected))
                    .isEqualTo(-1);
              }
            });
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 5})
  @Tag("slow")
  void sixtyFourRanksAgreeWithAPlainLoop(int hosts) {
    new ThreadRanks()
        .onHosts(rank -> rank % hosts)
        .check(
            64,
            comm -> {
              for (Kind kind : Kind.values()) {
                new Case(kind, DataType.FLOAT32, Op.SUM, 33, 17, false, 1).check(comm);
              }
              new Case(Kind.ALL_REDUCE, DataType.INT32, Op.AVERAGE, 30_001, 0, false, 2)
                  .check(comm);
            });
  }

  /** In the half type itself, adding 1 to the large value would change nothing. */
  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void halfTypesAccumulateInFloat32(DataType type) {
    int large = type == DataType.FLOAT16 ? 2048 : 256;
    int size = 9;
    for (int hosts : new int[] {1, 2, 5, size}) {
      new ThreadRanks()
          .withTinySegments()
          .onHosts(rank -> rank % hosts)
          .check(
              size,
              comm -> {
                for (int count : new int[] {1, 30, 400}) {
                  float[] values = new float[count * size];
                  Arrays.fill(values, comm.rank() == 1 ? large : 1);
                  Tensor tensor = comm.tensor(type, values.length);
                  Tensor part = comm.tensor(type, count);
                  tensor.copyFrom(values);
                  comm.reduceScatter(tensor, part, Op.SUM);
                  assertThat(CommunicatorContract.ints(part)).containsOnly(large + size - 1);
                  comm.reduce(tensor, Op.SUM, 1);
                  assertThat(CommunicatorContract.ints(tensor))
                      .containsOnly(comm.rank() == 1 ? large + size - 1 : 1);
                  tensor.copyFrom(values);
                  comm.allReduce(tensor, Op.SUM);
                  assertThat(CommunicatorContract.ints(tensor)).containsOnly(large + size - 1);
                }
              });
    }
  }

  /** Short arrays, long ones and tensors each take an algorithm of their own. */
  @Test
  void everyAllReduceInSharedMemoryAddsInRankOrder() {
    Needs.bridge();
    float[] ofRank = {1e8f, 1, -1e8f, 1, 0.25f};
    float inOrder = ofRank[0] + ofRank[1] + ofRank[2] + ofRank[3] + ofRank[4];
    new ThreadRanks()
        .check(
            ofRank.length,
            comm -> {
              for (int count : new int[] {1, 100_000}) {
                float[] values = new float[count];
                Arrays.fill(values, ofRank[comm.rank()]);
                Tensor tensor = comm.tensor(DataType.FLOAT32, count);
                tensor.copyFrom(values);
                comm.allReduce(values, Op.SUM);
                assertThat(values).containsOnly(inOrder);
                comm.allReduce(tensor, Op.SUM);
                tensor.copyTo(values);
                assertThat(values).containsOnly(inOrder);
              }
            });
  }

  /** Of no elements, the odd call sends nothing but its signature to the next rank. */
  @ParameterizedTest
  @ValueSource(ints = {0, 100, 199})
  void aRunFailsOnOneOddCallAmongManyThatWaitForNobody(int odd) {
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .onHosts(rank -> rank)
                    .check(
                        6,
                        comm -> {
                          for (int call = 0; call < 200; call++) {
                            comm.broadcast(
                                new int[call == odd ? 0 : 1],
                                call == odd && comm.rank() == 4 ? 1 : 0);
                          }
                        }))
        .hasMessageContainingAll("calls differ", "root 0) #" + (odd + 1), "root 1) #" + (odd + 1));
  }

  @Test
  void theRootOfBroadcastsRunsAheadByABoundedNumberOfCalls() {
    AtomicInteger sent = new AtomicInteger();
    new ThreadRanks()
        .onHosts(rank -> rank)
        .check(
            4,
            comm -> {
              if (comm.rank() == 3) {
                Eventually.holds(() -> assertThat(sent).hasValueGreaterThan(32));
                Thread.sleep(100);
                assertThat(sent).hasValueLessThan(100);
              }
              for (int call = 0; call < 500; call++) {
                int[] value = {comm.rank() == 0 ? call : -1};
                comm.broadcast(value, 0);
                assertThat(value).containsExactly(call);
                sent.addAndGet(comm.rank() == 0 ? 1 : 0);
              }
            });
  }

  @Test
  void aRunFailsThoughTheRootOfABroadcastBetweenHostsHasReturned() {
    CountDownLatch rootReturned = new CountDownLatch(1);
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .onHosts(rank -> rank)
                    .check(
                        3,
                        comm -> {
                          if (comm.rank() == 1) {
                            assertThat(rootReturned.await(10, TimeUnit.SECONDS)).isTrue();
                          }
                          comm.broadcast(new int[comm.rank() == 1 ? 2 : 1], 0);
                          if (comm.rank() == 0) {
                            rootReturned.countDown();
                          }
                        }))
        .hasMessageContaining("calls differ");
  }

  @Test
  void countsRanksWithinTheirHost() {
    List<String> places =
        new ThreadRanks()
            .onHosts(rank -> rank % 2)
            .run(5, comm -> comm.localRank() + " of " + comm.localSize());
    assertThat(places).containsExactly("0 of 3", "0 of 2", "1 of 3", "1 of 2", "2 of 3");
  }

  @ParameterizedTest
  @EnumSource(names = {"SHM", "TCP"})
  @Tag("slow")
  void reducesATensorPastTwoGibibytes(Transport transport) {
    Needs.bridge();
    long count = (1L << 31) + 1000;
    long[] probes = {0, count / 2, Integer.MAX_VALUE, 1L << 31, count - 1};
    new ThreadRanks()
        .over(transport, 0)
        // A virtual machine can be very slow to give pages that it has never used.
        .waitingAtMost(Duration.ofMinutes(3))
        .check(
            2,
            comm -> {
              Tensor tensor = comm.tensor(DataType.INT8, count);
              Arrays.stream(probes)
                  .forEach(at -> tensor.slice(at, 1).copyFrom(new int[] {comm.rank() + 1}));
              comm.allReduce(tensor, Op.SUM);
              for (long at : probes) {
                assertThat(CommunicatorContract.ints(tensor.slice(at, 1))).containsExactly(3);
              }
            });
  }

  private static void runProgram(Communicator comm, long seed, int calls, int maxElements) {
    Random random = new Random(seed);
    for (int call = 0; call < calls; call++) {
      Kind kind = List.of(Kind.values()).get(call % Kind.values().length);
      DataType type = List.of(DataType.values()).get(random.nextInt(DataType.values().length));
      int count = random.nextInt(random.nextInt(3) == 0 ? 12 : maxElements);
      new Case(
              kind,
              type,
              OPS.get(random.nextInt(OPS.size())),
              count,
              random.nextInt(comm.size()),
              random.nextBoolean(),
              call)
          .check(comm);
    }
  }
}
