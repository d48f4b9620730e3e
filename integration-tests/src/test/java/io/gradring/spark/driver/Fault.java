package io.gradring.spark.driver;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/**
 * One fault, and the files in {@code folder} through which the victim and the test arrange it.
 *
 * @param step of the job, at which it strikes
 * @param delayMillis from the victim's signal to the blow
 */
record Fault(
    Blow blow, Moment moment, Way way, int victim, int step, int delayMillis, String folder)
    implements Serializable {
  enum Blow {
    KILL,
    FREEZE,
    CANCEL,
    INTERRUPT
  }

  enum Moment {
    RENDEZVOUS,
    IN_COLLECTIVE,
    BETWEEN_COLLECTIVES,
    CHECKPOINT
  }

  enum Way {
    SHM,
    TCP,
    NCCL
  }

  /** Holds the victim's process id once it is at its moment. */
  Path ready() {
    return Path.of(folder, "ready");
  }

  Path struck() {
    return Path.of(folder, "struck");
  }

  boolean isDue(Moment now) {
    return moment == now && !Files.exists(struck());
  }

  static void signal(Path file, long value) {
    try {
      Path draft =
          Files.writeString(
              Files.createTempFile(file.getParent(), "draft", ""), Long.toString(value));
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static long read(Path file) throws IOException {
    return Long.parseLong(Files.readString(file));
  }
}
