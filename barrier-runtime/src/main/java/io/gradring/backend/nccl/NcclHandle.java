package io.gradring.backend.nccl;

import io.gradring.backend.gpu.DetachedThread;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.RawMemory;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.failure.RankFailure;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongToIntFunction;

/**
 * Owns one {@code ncclComm_t}, and keeps polls and the abort from racing with a call on it. Calls
 * come from one thread at a time; the other methods may come from any.
 *
 * <p>The handle has a thread of its own, which lives until it has run the abort.
 */
final class NcclHandle {
  private final Nccl nccl;
  private final DetachedThread thread;
  private final boolean pollsDuringCalls;

  /** NCCL writes the handle here, and may do so after its call has returned. */
  private final NativeBuffer slot = new NativeBuffer(Long.BYTES);

  private volatile boolean closed;
  private boolean inCall;

  private NcclHandle(Nccl nccl, Gpu gpu, boolean pollsDuringCalls) {
    this.thread = new DetachedThread("nccl-handle", gpu);
    this.nccl = nccl;
    this.pollsDuringCalls = pollsDuringCalls;
  }

  /**
   * A poll of a non-blocking communicator changes it, with no lock, so it cannot overlap a call.
   */
  static NcclHandle nonBlocking(Nccl nccl, Gpu gpu) {
    return new NcclHandle(nccl, gpu, false);
  }

  static NcclHandle blocking(Nccl nccl, Gpu gpu) {
    return new NcclHandle(nccl, gpu, true);
  }

  static RankFailure aborted() {
    return RankFailure.secondary("NCCL's communicator has been aborted", null);
  }

  /** Where the call that creates the communicator must store it. */
  long slot() {
    return slot.address();
  }

  /** Gives {@code call} the handle, which stays valid until it returns NCCL's status. */
  int call(LongToIntFunction call) {
    long handle = enter();
    try {
      return call.applyAsInt(handle);
    } finally {
      leave();
    }
  }

  /** Like {@link #call}, on the handle's own thread. */
  synchronized CompletableFuture<Integer> callOnOwnThread(LongToIntFunction call) {
    if (closed) {
      throw aborted();
    }
    return thread.submit(() -> call(call));
  }

  /** NCCL's asynchronous status, or "in progress" where NCCL cannot be asked. */
  synchronized int poll() {
    if (closed || (inCall && !pollsDuringCalls)) {
      return Nccl.IN_PROGRESS;
    }
    long handle = RawMemory.acquire(slot.address());
    return handle == 0 ? Nccl.IN_PROGRESS : nccl.asyncError(handle);
  }

  /** Refuses further calls and polls. */
  synchronized void close() {
    closed = true;
  }

  /** Frees a closed handle on its own thread, once no call is inside NCCL. Call it once. */
  CompletableFuture<Void> abort() {
    return thread.finishWith(
        () -> {
          long handle = awaitUnused();
          if (handle != 0) {
            nccl.abort(handle);
          }
          slot.close();
        });
  }

  private synchronized long enter() {
    if (closed) {
      throw aborted();
    }
    inCall = true;
    return RawMemory.acquire(slot.address());
  }

  private synchronized void leave() {
    inCall = false;
    if (closed) {
      notifyAll();
    }
  }

  /** The deadline belongs to whoever waits for the abort: this thread can be left behind. */
  private synchronized long awaitUnused() {
    try {
      while (inCall) {
        wait();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw RankFailure.primary("the abort of NCCL was interrupted");
    }
    return RawMemory.acquire(slot.address());
  }
}
