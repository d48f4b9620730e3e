package io.gradring.core;

import io.gradring.Communicator;

/** How far a worker has come. */
public record Progress(long step, long steps, double loss, double examplesPerSecond) {
  /** Tells the driver, without waiting. */
  public void report(Communicator communicator) {
    Internals.supervisor(communicator).report(this);
  }
}
