package io.gradring.nccl;

import io.gradring.bridge.Gpu;
import io.gradring.bridge.Nccl;
import io.gradring.core.RankFailure;
import io.gradring.core.Waiter;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.LongToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * NCCL's handles for one group, used so that no call can hold the rank for ever.
 *
 * <p>Whatever waits for peers on the host, a start or a new connection, goes through a non-blocking
 * communicator, the only kind that NCCL can safely abort meanwhile. Before 2.14 there is none, and
 * such calls run as errands instead. From 2.23 a non-blocking communicator starts a thread for
 * every call, so collectives go through a blocking twin, which has made all its connections
 * beforehand.
 *
 * <p>The twin has its own buffers. With {@code splitShare} it would use the parent's, and its proxy
 * thread too. But an unfinished split must be aborted parent first, and that ends plugin contexts
 * which the shared thread still uses.
 *
 * <p>One thread at a time starts, launches and settles. Any thread may call {@link #abort}, {@link
 * #checkAsyncError} and {@link #checkNotAborted} at any time.
 */
final class NcclCommunicator {
  private final Nccl nccl;
  private final Gpu gpu;
  private final NcclHandle main;
  private final NcclHandle twin;

  /** The twin, once its split has succeeded. */
  private volatile NcclHandle forCollectives;

  private volatile boolean splitting;
  private volatile boolean aborted;
  private @Nullable CompletableFuture<Void> freed;

  // What the next settle waits for: the errand if there is one, and then the handle.
  private @Nullable CompletableFuture<Integer> errand;
  private NcclHandle inUse;

  NcclCommunicator(Nccl nccl, Gpu gpu) {
    this.nccl = nccl;
    this.gpu = gpu;
    this.main = NcclHandle.nonBlocking(nccl);
    this.twin = NcclHandle.blocking(nccl);
    this.forCollectives = main;
    this.inUse = main;
  }

  /**
   * Both steps are errands on every version: where other code has started NCCL with
   * NCCL_COMM_BLOCKING=1, they block whatever they ask for.
   */
  void start(
      byte[] id,
      int size,
      int rank,
      boolean blockingLaunch,
      Waiter waiter,
      Waiter.Subject subject) {
    LongToIntFunction init =
        none ->
            nccl.isAtLeast(14)
                ? nccl.initNonBlocking(main.slot(), size, id, rank)
                : nccl.initBlocking(main.slot(), size, id, rank);
    settle(asErrand(init), waiter, subject);
    if (blockingLaunch && nccl.isAtLeast(23) && NcclEnvironment.connectsAtStart()) {
      split(rank, waiter, subject);
    }
  }

  /** Launches a collective on the handle that it is given. {@link #settle} must follow. */
  int collective(LongToIntFunction launch) {
    inUse = forCollectives;
    int status = inUse.call(launch);
    check(status);
    return status;
  }

  /** Like {@link #collective}, for a call that may have to connect to peers. */
  int connecting(LongToIntFunction launch) {
    inUse = main;
    return nccl.isAtLeast(14) ? main.call(launch) : asErrand(launch);
  }

  /** Waits until NCCL has dealt with the call that returned {@code status}. */
  void settle(int status, Waiter waiter, Waiter.Subject subject) {
    checkNotAborted();
    waiter.reset();
    while (status == Nccl.IN_PROGRESS) {
      waiter.pause(subject);
      status = poll();
      checkNotAborted();
    }
    check(status);
  }

  /** Fails if NCCL's own threads have met an error. After an abort it does nothing. */
  void checkAsyncError() {
    check(main.poll());
    if (forCollectives == twin) {
      check(twin.poll());
    }
  }

  /** An abort ends kernels early, so their results count only if this passes after they end. */
  void checkNotAborted() {
    if (aborted) {
      throw NcclHandle.aborted();
    }
  }

  void check(int status) {
    if (status != Nccl.SUCCESS && status != Nccl.IN_PROGRESS) {
      throw failure(status);
    }
  }

  /** Starts to stop the communicator's work and to free it, unless that has begun already. */
  synchronized CompletableFuture<Void> abort() {
    if (freed == null) {
      aborted = true;
      freed = abortHandles();
    }
    return freed;
  }

  private CompletableFuture<Void> abortHandles() {
    main.close();
    twin.close();
    if (forCollectives == twin) {
      // Side by side: an abort cannot end while the other handle's kernel is stuck.
      return CompletableFuture.allOf(main.abort(gpu), twin.abort(gpu));
    }
    // Until a split has succeeded, the parent's abort may store the child, and writes to it.
    return main.abort(gpu).thenCompose(parentGone -> twin.abort(gpu));
  }

  /**
   * NCCL returns success at once and stores even a failed child. Only the parent has the result.
   */
  private void split(int rank, Waiter waiter, Waiter.Subject subject) {
    LongToIntFunction split =
        parent -> {
          int status = nccl.splitBlocking(parent, rank, twin.slot());
          return status == Nccl.SUCCESS ? Nccl.IN_PROGRESS : status;
        };
    splitting = true;
    settle(asErrand(split), waiter, subject);
    splitting = false;
    forCollectives = twin;
  }

  private int asErrand(LongToIntFunction call) {
    errand = Errand.start("nccl-connect", gpu, () -> main.call(call));
    return Nccl.IN_PROGRESS;
  }

  private int poll() {
    CompletableFuture<Integer> running = errand;
    if (running == null) {
      return inUse.poll();
    }
    if (!running.isDone()) {
      return Nccl.IN_PROGRESS;
    }
    errand = null;
    try {
      return running.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private RankFailure failure(int status) {
    String message =
        "NCCL reports "
            + nccl.describe(status)
            + (splitting
                ? ". It was making a second communicator, which"
                    + " spark.gradring.nccl.blockingLaunch=false does without"
                : "")
            + ". For more, set spark.gradring.nccl.env.NCCL_DEBUG=INFO and read the executor's log";
    return status == Nccl.REMOTE_ERROR ? RankFailure.echo(message, null) : RankFailure.own(message);
  }
}
