package io.gradring.backend.nccl;

import static io.gradring.DataType.FLOAT32;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.UINT8;
import static io.gradring.comm.CommunicatorContract.filled;
import static io.gradring.comm.CommunicatorContract.ints;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.backend.vendor.HostGpus;
import io.gradring.testing.Eventually;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What can go wrong while a GPU has work queued, on the simulated libraries. */
@ExtendWith(StrictSimulation.class)
class QueuedCallsIT {
  private static final Map<String, BiConsumer<Communicator, Tensor>> ODD_CALLS =
      Map.of(
          "allReduceOnStream(4 x INT32, MAX) #2",
              (comm, values) -> comm.allReduceOnStream(values, Op.MAX),
          "allReduce(4 x INT32, SUM) #2", (comm, values) -> comm.allReduce(values, Op.SUM),
          "barrier() #2", (comm, values) -> comm.barrier(),
          "allGatherObject() #2", (comm, values) -> comm.allGatherObject("x"),
          "send(4 x INT32, peer 2)", (comm, values) -> comm.send(values, 2),
          "the return from the worker", (comm, values) -> {});

  /** The others never read a result, so only the watchdog can notice. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void showsBothCallsWhateverOneRankDoesInsteadOfAQueuedCall(int ranksPerHost) {
    ODD_CALLS.forEach(
        (shown, odd) -> {
          Ranks.Check job =
              comm -> {
                Tensor values = comm.tensor(INT32, 4);
                Tensor other = comm.tensor(FLOAT32, 4);
                comm.allReduceOnStream(values, Op.SUM);
                if (comm.rank() == 1) {
                  odd.accept(comm, values);
                  return;
                }
                comm.allReduceOnStream(values, Op.SUM);
                for (int step = 0; step < 100_000; step++) {
                  comm.kernels().fill(other, step);
                }
              };
          assertThatThrownBy(() -> onHostsOf(ranksPerHost).check(3, job))
              .hasMessageContainingAll(
                  "calls differ", "allReduceOnStream(4 x INT32, SUM) #2", shown);
        });
  }

  /** NCCL finishes such calls, with a wrong sum. */
  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void noRankReadsTheResultOfCountsThatDifferSlightly(int ranksPerHost) {
    AtomicInteger reads = new AtomicInteger();
    Ranks.Check job =
        comm -> {
          Tensor values = comm.tensor(INT32, comm.rank() == 1 ? 409_598 : 409_600);
          comm.allReduceOnStream(values, Op.SUM);
          ints(values);
          reads.incrementAndGet();
        };
    assertThatThrownBy(() -> onHostsOf(ranksPerHost).check(3, job))
        .hasMessageContainingAll("calls differ", "409598 x INT32", "409600 x INT32");
    assertThat(reads).hasValue(0);
  }

  @Test
  void aWorkerThatReturnsWithoutReadingStillFailsOnAMismatch() {
    Ranks.Check job = comm -> comm.allReduceOnStream(comm.tensor(INT32, 4 + comm.rank()), Op.SUM);
    assertThatThrownBy(() -> onHostsOf(1).check(2, job))
        .hasMessageContainingAll("calls differ", "4 x INT32", "5 x INT32");
  }

  @Test
  void noResultReachesTheHostAfterAnErrorOfNccls() {
    int[] read = {-1, -1};
    Ranks.Check job =
        comm -> {
          Tensor values = filled(comm, 2, 1);
          comm.allReduceOnStream(values, Op.SUM);
          if (comm.rank() == 0) {
            Simulation.inject("async_error");
            comm.allReduceOnStream(values, Op.SUM);
            values.copyTo(read);
          } else {
            comm.allReduceOnStream(values, Op.SUM);
          }
        };
    assertThatThrownBy(() -> onHostsOf(1).check(2, job)).hasMessageContaining("CCL reports");
    assertThat(read).containsOnly(-1);
  }

  @Test
  void aPeersFailureFreesARankThatWaitsInItsOwnCudaCall() {
    CountDownLatch queued = new CountDownLatch(1);
    Ranks.Check job =
        comm -> {
          if (comm.rank() == 1) {
            await(queued);
            throw new IllegalStateException("boom");
          }
          comm.allReduceOnStream(comm.tensor(INT32, 4), Op.SUM);
          queued.countDown();
          HostGpus.synchronize();
          comm.synchronize();
        };
    assertThatThrownBy(() -> onHostsOf(1).check(2, job)).hasMessageContainingAll("rank 1", "boom");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theHostRunsAheadOfAStuckGpuButOnlySoFar(boolean collectives) {
    CompletableFuture<Thread> worker = new CompletableFuture<>();
    AtomicInteger queued = new AtomicInteger();
    CompletableFuture<Void> run =
        CompletableFuture.runAsync(
            () ->
                onHostsOf(1)
                    .check(
                        1,
                        comm -> {
                          Tensor values = comm.tensor(FLOAT32, 4);
                          worker.complete(Thread.currentThread());
                          Simulation.inject("block_streams");
                          while (queued.incrementAndGet() < 2000) {
                            if (collectives) {
                              comm.allReduceOnStream(values, Op.SUM);
                            } else {
                              comm.kernels().fill(values, 1);
                            }
                          }
                        }));
    Eventually.holds(() -> assertThat(queued).hasValueGreaterThan(50));
    // The GPU does nothing, so a worker that waits for it has gone as far as it ever will.
    Eventually.holds(
        () ->
            assertThat(worker.join().getStackTrace())
                .extracting(StackTraceElement::getMethodName)
                .containsSubsequence("until", collectives ? "admit" : "limitLead"));
    assertThat(queued).hasValueLessThan(500);
    Simulation.clearFaults();
    run.join();
  }

  @Test
  void anotherThreadCanReadWhileTheWorkerGoesOnQueueing() {
    AtomicInteger lastCall = new AtomicInteger(Integer.MAX_VALUE);
    onHostsOf(1)
        .check(
            2,
            comm -> {
              Tensor values = filled(comm, 4, comm.rank());
              comm.allReduceOnStream(values, Op.MAX);
              CompletableFuture<int[]> read = CompletableFuture.supplyAsync(() -> ints(values));
              for (int call = 0; call < lastCall.get(); call++) {
                comm.allReduceOnStream(values, Op.MAX);
                if (comm.rank() == 0 && read.isDone()) {
                  // Further than either rank can be ahead.
                  lastCall.compareAndSet(Integer.MAX_VALUE, call + 200);
                }
              }
              assertThat(read.join()).containsOnly(1);
            });
  }

  /** Over TCP a blocking call would be launched before it is checked, too. */
  @ParameterizedTest
  @ValueSource(strings = {"blocking", "queued", "queued in a split"})
  void aRankMayAllocateWhileItsSiblingIsAtACollective(String form) {
    new ThreadRanks()
        .onNccl("")
        .over(Transport.TCP, 0)
        .check(
            2,
            world -> {
              Communicator comm = form.endsWith("split") ? world.split(0, 0) : world;
              Tensor values = filled(comm, 4, 1);
              Simulation.inject("sync_process");
              comm.barrier();
              if (comm.rank() == 1) {
                Thread.sleep(100);
                CompletableFuture.runAsync(() -> comm.tensor(INT32, 999)).get(10, TimeUnit.SECONDS);
              }
              if (form.equals("blocking")) {
                comm.allReduce(values, Op.SUM);
              } else {
                comm.allReduceOnStream(values, Op.SUM);
              }
              assertThat(ints(values)).containsOnly(2);
            });
  }

  @Test
  void closingAllocatingAndANewKernelDoNotWaitForACallOnTheOtherStream() {
    CountDownLatch done = new CountDownLatch(1);
    onHostsOf(1)
        .check(
            2,
            comm -> {
              Tensor values = filled(comm, 4, 1);
              Tensor spare = comm.tensor(FLOAT32, 100);
              comm.kernels().fill(spare, 1);
              comm.barrier();
              if (comm.rank() == 1) {
                await(done);
              }
              long launched = Simulation.counter("collectives");
              CompletableFuture<Void> call = comm.allReduceAsync(values, Op.SUM);
              if (comm.rank() == 0) {
                Eventually.holds(
                    () -> assertThat(Simulation.counter("collectives")).isGreaterThan(launched));
                Simulation.inject("sync_process");
                spare.close();
                Tensor next = comm.tensor(FLOAT32, 90);
                comm.kernels().scale(2, next);
                assertThat(ints(next)).containsOnly(0);
                done.countDown();
              }
              call.join();
            });
  }

  @Test
  void thePoolKeepsLittleAndGivesThatBackWhenTheGpuIsFull() {
    onHostsOf(1)
        .check(
            1,
            comm -> {
              comm.tensor(UINT8, 1000).close();
              assertThat(Simulation.counter("live_bytes")).isEqualTo(1000);
              assertThatThrownBy(() -> comm.tensor(UINT8, 1L << 40))
                  .hasMessageContaining("free on");
              assertThat(Simulation.counter("live_bytes")).isZero();
              comm.tensor(UINT8, (1L << 30) + 1).close();
              assertThat(Simulation.counter("live_bytes")).isZero();
            });
  }

  @Test
  void garbageIsCollectedWhileALaunchBlocks() {
    onHostsOf(1)
        .check(
            1,
            comm -> {
              Tensor values = comm.tensor(FLOAT32, 4);
              Simulation.inject("full_queue");
              Thread launcher = new Thread(() -> comm.kernels().fill(values, 1));
              launcher.start();
              Eventually.holds(
                  () ->
                      assertThat(Arrays.toString(launcher.getStackTrace()))
                          .containsAnyOf("cuLaunchKernelNative", "HipModule.launch(Native"));
              Thread.sleep(100);
              WeakReference<Object> garbage = new WeakReference<>(new Object());
              System.gc();
              boolean collected = garbage.refersTo(null);
              Simulation.clearFaults();
              launcher.join();
              assertThat(collected).isTrue();
              assertThat(ints(values)).containsOnly(1);
            });
  }

  private static Ranks onHostsOf(int ranks) {
    return new ThreadRanks().onNccl("").onHosts(rank -> rank / ranks);
  }

  private static void await(CountDownLatch latch) throws InterruptedException {
    assertThat(latch.await(15, TimeUnit.SECONDS)).isTrue();
  }
}
