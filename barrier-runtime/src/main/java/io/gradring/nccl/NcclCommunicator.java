package io.gradring.nccl;

import io.gradring.bridge.Gpu;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.Posix;
import io.gradring.bridge.RawMemory;
import io.gradring.core.RankFailure;
import io.gradring.core.Waiter;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;
import java.util.function.LongToIntFunction;

/**
 * NCCL's handles for one group, used so that no call can hold the rank for ever.
 *
 * <p>Whatever waits for peers on the host, a start or a new connection, goes through a non-blocking
 * communicator, the only kind that NCCL can safely abort meanwhile. Before 2.14 there is none, and
 * such calls run as errands instead. From 2.23 a non-blocking communicator starts a thread for
 * every call, so collectives go through a blocking twin, which has made all its connections
 * beforehand.
 */
final class NcclCommunicator {
  static final String LAZY_CONNECTIONS = "NCCL_RUNTIME_CONNECT";

  private final Nccl nccl;
  private final Gpu gpu;

  /** NCCL writes the two handles here, and may do so after its call has returned. */
  private final NativeBuffer handles = new NativeBuffer(2L * Long.BYTES);

  private CompletableFuture<Integer> errand = CompletableFuture.completedFuture(Nccl.SUCCESS);
  private long inUse;

  NcclCommunicator(Nccl nccl, Gpu gpu) {
    this.nccl = nccl;
    this.gpu = gpu;
  }

  void start(
      byte[] id,
      int size,
      int rank,
      boolean blockingLaunch,
      Waiter waiter,
      Waiter.Subject subject) {
    long result = handles.address();
    int status =
        connecting(
            () ->
                nccl.isAtLeast(14)
                    ? nccl.initNonBlocking(result, size, id, rank)
                    : nccl.initBlocking(result, size, id, rank));
    settle(status, waiter, subject);
    if (blockingLaunch
        && nccl.isAtLeast(23)
        && Posix.environment(LAZY_CONNECTIONS).filter("0"::equals).isPresent()) {
      settle(nccl.splitBlocking(main(), rank, result + Long.BYTES), waiter, subject);
      waiter.until(() -> twin() != 0, subject);
    }
  }

  /** Launches a collective on the handle that it is given. {@link #settle} must follow. */
  int collective(LongToIntFunction launch) {
    inUse = twin() != 0 ? twin() : main();
    int status = launch.applyAsInt(inUse);
    check(status);
    return status;
  }

  long forTransfers() {
    inUse = main();
    return inUse;
  }

  /** Begins a call that may wait for peers. {@link #settle} must follow. */
  int connecting(IntSupplier call) {
    if (nccl.isAtLeast(14)) {
      return call.getAsInt();
    }
    errand = Errand.start("nccl-connect", gpu, call::getAsInt);
    return Nccl.IN_PROGRESS;
  }

  /** Waits until NCCL has dealt with the call that returned {@code status}. */
  void settle(int status, Waiter waiter, Waiter.Subject subject) {
    waiter.reset();
    while (status == Nccl.IN_PROGRESS) {
      waiter.pause(subject);
      status =
          nccl.isAtLeast(14)
              ? nccl.asyncError(inUse != 0 ? inUse : main())
              : errand.getNow(Nccl.IN_PROGRESS);
    }
    check(status);
  }

  /** Fails if NCCL's own threads have met an error. */
  void checkAsyncError() {
    if (errand.isDone() && inUse != 0) {
      check(nccl.asyncError(inUse));
    }
  }

  void check(int status) {
    if (status != Nccl.SUCCESS && status != Nccl.IN_PROGRESS) {
      String message =
          "NCCL reports "
              + nccl.describe(status)
              + ". For more, set spark.gradring.nccl.env.NCCL_DEBUG=INFO and read the executor's"
              + " log";
      throw status == Nccl.REMOTE_ERROR
          ? RankFailure.echo(message, null)
          : RankFailure.own(message);
    }
  }

  /**
   * Starts to stop the communicator's work and to free it. Each handle has a thread: an abort takes
   * half a second, and cannot end while another handle's kernel is stuck.
   */
  CompletableFuture<Void> abort() {
    return errand
        .exceptionally(failure -> Nccl.SUCCESS)
        .thenCompose(outsideNccl -> CompletableFuture.allOf(abort(main()), abort(twin())))
        .thenRun(handles::close);
  }

  private CompletableFuture<Integer> abort(long handle) {
    return Errand.start("nccl-abort", gpu, () -> handle == 0 ? Nccl.SUCCESS : nccl.abort(handle));
  }

  private long main() {
    return RawMemory.acquire(handles.address());
  }

  private long twin() {
    return RawMemory.acquire(handles.address() + Long.BYTES);
  }
}
