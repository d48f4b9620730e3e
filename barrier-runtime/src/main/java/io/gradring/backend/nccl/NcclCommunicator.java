package io.gradring.backend.nccl;

import io.gradring.bridge.Nccl;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.failure.RankFailure;
import io.gradring.failure.Waiter;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.LongToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * NCCL's handles for one group, used so that no call can hold the rank for ever.
 *
 * <p>Whatever waits for peers on the host, a start or a new connection, goes through a non-blocking
 * communicator, the only kind that NCCL can safely abort meanwhile. Before 2.14 there is none, and
 * such calls block the handle's own thread instead, which can be left behind. From 2.23 a
 * non-blocking communicator starts a thread for every call, so collectives go through a blocking
 * duplicate, which has made all its connections beforehand.
 *
 * <p>From 2.14 to 2.26 a non-blocking call leaves a job in its thread's own storage. That thread
 * must outlive the job, and may call no other communicator until the job is joined. Before 2.19
 * only that thread can abort it. So every call that may leave a job runs on the handle's own
 * thread, and none on the worker's or the communication thread.
 *
 * <p>The duplicate has its own buffers. With {@code splitShare} it would use the parent's, and its
 * proxy thread too. But an unfinished split must be aborted parent first, and that ends plugin
 * contexts which the shared thread still uses.
 *
 * <p>One thread at a time starts, launches and settles. Any thread may call {@link #abort}, {@link
 * #checkAsyncError} and {@link #checkNotAborted} at any time.
 */
public final class NcclCommunicator {
  private final Nccl nccl;
  private final NcclHandle main;
  private final NcclHandle duplicate;

  /** The duplicate, once its split has succeeded. */
  private volatile NcclHandle forCollectives;

  private volatile boolean started;
  private volatile boolean splitting;
  private volatile boolean aborted;
  private @Nullable CompletableFuture<Void> freed;

  // What the next settle waits for: the detached call if there is one, and then the handle.
  private @Nullable CompletableFuture<Integer> detached;
  private NcclHandle inUse;
  private boolean detachesCollectives;

  public NcclCommunicator(Nccl nccl, Gpu gpu) {
    this.nccl = nccl;
    this.main = NcclHandle.nonBlocking(nccl, gpu);
    this.duplicate = NcclHandle.blocking(nccl, gpu);
    this.forCollectives = main;
    this.inUse = main;
  }

  /**
   * Both steps are detached on every version: where other code has started NCCL with
   * NCCL_COMM_BLOCKING=1, they block whatever they ask for.
   */
  public void start(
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
    settle(detach(init), waiter, subject);
    started = true;
    boolean connected = NcclEnvironment.connectsAtStart();
    if (blockingLaunch && nccl.isAtLeast(23) && connected) {
      split(rank, waiter, subject);
    } else {
      // On 2.22 a collective leaves no job, but blocks while it connects. From 2.23 it leaves one.
      detachesCollectives = nccl.isAtLeast(connected ? 23 : 22) && !keepsJobsOnHeap();
    }
  }

  /** From now on collectives are launched on the handle's own thread, which can be left behind. */
  void detachCollectives() {
    detachesCollectives = true;
  }

  /** Launches a collective on the handle that it is given. {@link #settle} must follow. */
  public int collective(LongToIntFunction launch) {
    inUse = forCollectives;
    int status = detachesCollectives ? detach(launch) : inUse.call(launch);
    check(status);
    return status;
  }

  /** Like {@link #collective}, for a call that may have to connect to peers. */
  int connecting(LongToIntFunction launch) {
    inUse = main;
    return keepsJobsOnHeap() ? main.call(launch) : detach(launch);
  }

  /** Waits until NCCL has dealt with the call that returned {@code status}. */
  public void settle(int status, Waiter waiter, Waiter.Subject subject) {
    checkNotAborted();
    waiter.reset();
    while (status == Nccl.IN_PROGRESS) {
      waiter.pause(subject);
      status = poll();
      checkNotAborted();
    }
    check(status);
    // From 2.19 to 2.25 a poll does not join the job. It would stay in the thread's list, where an
    // empty group or a call that fails would find it, and crash.
    if (nccl.isAtLeast(19) && !nccl.isAtLeast(26)) {
      check(inUse.call(nccl::joinJob));
    }
  }

  /** Fails if NCCL's own threads have met an error. After an abort it does nothing. */
  public void checkAsyncError() {
    check(main.poll());
    if (forCollectives == duplicate) {
      check(duplicate.poll());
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
  public synchronized CompletableFuture<Void> abort() {
    if (freed == null) {
      aborted = true;
      freed = abortHandles();
    }
    return freed;
  }

  private CompletableFuture<Void> abortHandles() {
    main.close();
    duplicate.close();
    if (forCollectives == duplicate) {
      // Side by side: an abort cannot end while the other handle's kernel is stuck.
      return CompletableFuture.allOf(main.abort(), duplicate.abort());
    }
    // Until a split has succeeded, the parent's abort may store the child, and writes to it.
    return main.abort().thenCompose(parentGone -> duplicate.abort());
  }

  /**
   * NCCL returns success at once and stores even a failed child. Only the parent has the result.
   */
  private void split(int rank, Waiter waiter, Waiter.Subject subject) {
    LongToIntFunction split =
        parent -> {
          int status = nccl.splitBlocking(parent, rank, duplicate.slot());
          return status == Nccl.SUCCESS ? Nccl.IN_PROGRESS : status;
        };
    splitting = true;
    settle(detach(split), waiter, subject);
    splitting = false;
    forCollectives = duplicate;
  }

  private boolean keepsJobsOnHeap() {
    return nccl.isAtLeast(27);
  }

  private int detach(LongToIntFunction call) {
    detached = main.callOnOwnThread(call);
    return Nccl.IN_PROGRESS;
  }

  private int poll() {
    CompletableFuture<Integer> running = detached;
    if (running == null) {
      return inUse.poll();
    }
    if (!running.isDone()) {
      return Nccl.IN_PROGRESS;
    }
    detached = null;
    try {
      return running.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private RankFailure failure(int status) {
    String message =
        nccl.name()
            + " reports "
            + nccl.describe(status)
            + (splitting
                ? ". It was making a second communicator, which"
                    + " spark.gradring.nccl.blockingLaunch=false does without"
                : "")
            + ". For more, set spark.gradring.nccl.env.NCCL_DEBUG=INFO and read the executor's log";
    // An old NCCL has no status for a lost peer. Before 2.7 it also notices calls of unequal size,
    // of which Gradring's own check says more. So the driver should prefer any other cause.
    boolean mayFollow =
        status == Nccl.REMOTE_ERROR
            || (started && status == Nccl.SYSTEM_ERROR && !nccl.isAtLeast(13))
            || (started && status == Nccl.INVALID_USAGE && !nccl.isAtLeast(7));
    return mayFollow ? RankFailure.secondary(message, null) : RankFailure.primary(message);
  }
}
