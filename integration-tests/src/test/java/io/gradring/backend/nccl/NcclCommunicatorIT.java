package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.backend.gpu.DetachedThread;
import io.gradring.backend.vendor.HostGpus;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.cuda.CudaGpu;
import io.gradring.bridge.cuda.CudaStream;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Waiter;
import io.gradring.testing.Eventually;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Unsupervised;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A communicator of one rank, used from several threads. */
class NcclCommunicatorIT extends SimulatedRuns {
  private static final Waiter.Subject SUBJECT = Waiter.subject("a test", "NCCL");

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAbortLetsACallLeaveNcclAndRefusesLaterOnes(boolean twin) {
    try (OneRank rank = new OneRank(twin)) {
      NcclCommunicator communicator = rank.communicator;
      long held = Simulation.counter("launches_held");
      Simulation.inject("hold_launch");
      DetachedThread caller = new DetachedThread("test", rank.gpu);
      CompletableFuture<Integer> call = caller.submit(rank::launch);
      Eventually.holds(() -> assertThat(Simulation.counter("launches_held")).isGreaterThan(held));
      communicator.checkAsyncError();

      CompletableFuture<Void> aborted = communicator.abort();
      Eventually.holds(
          () ->
              assertThat(Thread.getAllStackTraces().keySet())
                  .filteredOn(thread -> thread.getName().equals("gradring-nccl-handle"))
                  .noneMatch(thread -> thread.getState() == Thread.State.RUNNABLE));
      assertThat(aborted).isNotDone();
      Simulation.clearFaults();
      int status = call.join();
      aborted.join();
      caller.finishWith(rank.gpu::clearCurrent).join();

      communicator.checkAsyncError();
      assertIsEcho(() -> communicator.settle(status, rank.waiter, SUBJECT));
      assertIsEcho(rank::launch);
    }
  }

  @Test
  void anErrorShowsOnAHandleThatWasNotTheLastInUse() {
    try (OneRank rank = new OneRank(true)) {
      Simulation.inject("child_error");
      assertThatThrownBy(rank.communicator::checkAsyncError).hasMessageContaining("child_error");
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anotherThreadMayPollAndAbortDuringLaunches(boolean twin) {
    try (OneRank rank = new OneRank(twin)) {
      long enough = Simulation.counter("collectives") + 2000;
      CompletableFuture<Void> calls =
          new DetachedThread("test", rank.gpu)
              .finishWith(
                  () ->
                      assertIsEcho(
                          () -> {
                            while (true) {
                              rank.communicator.settle(rank.launch(), rank.waiter, SUBJECT);
                            }
                          }));
      while (Simulation.counter("collectives") < enough && !calls.isDone()) {
        rank.communicator.checkAsyncError();
      }
      rank.communicator.abort().join();
      calls.join();
    }
  }

  private static void assertIsEcho(Runnable call) {
    assertThatThrownBy(call::run)
        .isInstanceOfSatisfying(
            RankFailure.class,
            failure -> assertThat(failure.kind()).isEqualTo(RankFailure.Kind.SECONDARY));
  }

  private static final class OneRank implements AutoCloseable {
    final CudaGpu gpu;
    final NcclCommunicator communicator;
    final Waiter waiter = new Waiter(new RankHealth(0, new Unsupervised()), LONG);
    private final Nccl nccl;
    private final CudaStream stream;
    private final long values;

    OneRank(boolean twin) {
      nccl = HostGpus.nccl("");
      gpu = new CudaGpu(0);
      gpu.makeCurrent();
      stream = new CudaStream();
      values = gpu.allocate(Float.BYTES);
      communicator = new NcclCommunicator(nccl, gpu);
      communicator.start(nccl.uniqueId(), 1, 0, twin, waiter, SUBJECT);
    }

    int launch() {
      int type = NcclCodes.of(DataType.FLOAT32);
      return communicator.collective(
          handle ->
              nccl.allReduce(values, 1, type, NcclCodes.of(Op.SUM), handle, stream.address()));
    }

    @Override
    public void close() {
      Simulation.clearFaults();
      communicator.abort().join();
      gpu.free(values);
      stream.close();
      gpu.close();
      gpu.clearCurrent();
    }
  }
}
