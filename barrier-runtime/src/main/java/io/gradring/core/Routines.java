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

  /** Runs the steps on the communication thread and its stream, after the work queued so far. */
  public CompletableFuture<Void> defer(Object purpose, Runnable steps) {
    return communicator.calls().defer(purpose, () -> run(purpose, steps), () -> {});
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
