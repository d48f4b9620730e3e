package io.gradring.host;

/** What all of a rank's groups work with. Calls come one at a time, so they share it. */
final class Workshop implements AutoCloseable {
  final Tuning tuning;
  final Fold fold;

  /** For bytes that come in and wait to be folded. */
  final Scratch incoming = new Scratch();

  /** For a piece that cannot be worked on where it is. */
  final Scratch staging = new Scratch();

  Workshop(Tuning tuning, Loops loops, int ranks) {
    this.tuning = tuning;
    this.fold = new Fold(loops, ranks);
  }

  @Override
  public void close() {
    fold.close();
    incoming.close();
    staging.close();
  }
}
