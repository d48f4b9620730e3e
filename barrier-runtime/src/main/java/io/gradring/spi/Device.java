package io.gradring.spi;

import io.gradring.kernel.KernelRunner;
import io.gradring.memory.DeviceMemory;

/** A backend's memory, arithmetic and streams on one rank. */
public interface Device extends DeviceMemory, KernelRunner {
  /** The stream of this thread's work, or 0 if the backend has none. */
  long stream();

  /** Returns once the work asked for so far has finished. */
  void drain();

  /**
   * Wraps work for the communication thread. It follows what has been queued so far, runs beside
   * what is queued later, and has finished when the wrapper returns.
   */
  default Runnable onSideStream(Runnable work) {
    return work;
  }

  /**
   * Like {@link #onSideStream}, but queues the work from this thread. {@link #join} must follow.
   */
  default void fork(Runnable work) {
    work.run();
  }

  /** Makes later work follow what was forked. */
  default void join() {}
}
