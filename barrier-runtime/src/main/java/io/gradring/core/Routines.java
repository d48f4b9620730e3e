package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.Tensor;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Runs code over a communicator and its kernels as one call. Whatever the code throws fails the
 * rank, since its peers would be left half way.
 */
public final class Routines {
  private final CheckedCommunicator communicator;

  private Routines(CheckedCommunicator communicator) {
    this.communicator = communicator;
  }

  public static Routines of(Communicator communicator) {
    return new Routines((CheckedCommunicator) communicator);
  }

  /** Failures name the {@code purpose}. */
  public <V> V call(Object purpose, Supplier<V> steps) {
    return communicator.calls().routine(purpose, steps);
  }

  public void run(Object purpose, Runnable steps) {
    call(
        purpose,
        () -> {
          steps.run();
          return purpose;
        });
  }

  /**
   * As {@link #run}, but under NCCL the steps' collectives on tensors are only queued on the
   * stream. All ranks must make a collective in the same form.
   */
  public void queue(Object purpose, Runnable steps) {
    communicator.calls().queueing(purpose, steps);
  }

  /**
   * As {@link #queue}, on the communication thread and its stream, after the work queued so far.
   */
  public CompletableFuture<Void> defer(Object purpose, Runnable steps) {
    return communicator.calls().defer(purpose, () -> queue(purpose, steps), () -> {});
  }

  /**
   * As {@link #defer}, for steps that wait for nothing, and so need no thread on a GPU. There the
   * future is complete at once, and {@link #join} must follow.
   */
  public CompletableFuture<Void> fork(Object purpose, Runnable steps) {
    Device device = communicator.tensors().device();
    if (!device.isGpu()) {
      return defer(purpose, steps);
    }
    queue(purpose, () -> device.fork(steps));
    return CompletableFuture.completedFuture(null);
  }

  /** Makes later work on the stream follow what was forked. A rank that has ended needs none. */
  public void join() {
    Tensors tensors = communicator.tensors();
    if (!tensors.health().hasFailed()) {
      new Operands("The join of the streams", tensors).during(tensors.device()::join);
    }
  }

  /**
   * Until {@link #release}, refuses every call outside a routine with this reason. That is for
   * routines which ranks start at different moments, so that no other call has a fixed place among
   * them.
   */
  public void reserve(String reason) {
    communicator.calls().reserve(reason);
  }

  public void release() {
    communicator.calls().release();
  }

  /** An Adasum allreduce of several tensors, which end at the given offsets in {@code values}. */
  public void adasum(Tensor values, long[] ends) {
    communicator.adasum(values, ends);
  }
}
