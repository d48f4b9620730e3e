package io.gradring.djl;

import io.gradring.Communicator;

/** Builds the adapter's error messages. */
final class DjlErrorMessages {
  private DjlErrorMessages() {}

  static String of(String operation, Communicator comm, String causeAndCure) {
    return "Cannot run DJL's " + operation + " on rank " + comm.rank() + ": " + causeAndCure + ".";
  }
}
