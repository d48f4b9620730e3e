package io.gradring.djl;

import io.gradring.Communicator;

/** Words the adapter's errors. */
final class Refusal {
  private Refusal() {}

  static String of(String operation, Communicator comm, String causeAndCure) {
    return "Cannot run DJL's " + operation + " on rank " + comm.rank() + ": " + causeAndCure + ".";
  }
}
