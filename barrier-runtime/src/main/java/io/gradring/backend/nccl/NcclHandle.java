package io.gradring.backend.nccl;

import io.gradring.backend.gpu.DetachedNativeCall;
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
 */
final class NcclHandle {
  private final Nccl nccl;
  private final boolean pollsDuringCalls;

  /** NCCL writes the handle here, and may do so after its call has returned. */
  private final NativeBuffer slot = new NativeBuffer(Long.BYTES);

  private volatile boolean closed;
  private boolean inCall;

  private NcclHandle(Nccl nccl, boolean pollsDuringCalls) {
    this.nccl = nccl;
    this.pollsDuringCalls = pollsDuringCalls;
  }

  /**
   * A poll of a non-blocking communicator changes it, with no lock, so it cannot overlap a call.
   */
  static NcclHandle nonBlocking(Nccl nccl) {
    return new NcclHandle(nccl, false);
  }

  static NcclHandle blocking(Nccl nccl) {
    return new NcclHandle(nccl, true);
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

  /** NCCL's asynchronous status, or "in progress" where NCCL cannot be asked. */
  synchronized int poll() {
    if (closed || (inCall && !pollsDuringCalls)) {
      return Nccl.IN_PROGRESS;
    }
    long handle = RawMemory.acquire(slot.address());
    return handle == 0 ? Nccl.IN_PROGRESS : nccl.asyncError(handle);
  }

  /** Refuses further calls and polls. */
  void close() {
    closed = true;
  }

  /** Frees a closed handle on a thread of its own, once no call is inside NCCL. Call it once. */
  CompletableFuture<Void> abort(Gpu gpu) {
    return DetachedNativeCall.run(
        "nccl-abort",
        gpu,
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
