package io.gradring.benchmarks;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The share of CPU time that a virtual machine's host has withheld since this was made. */
public final class StealTime {
  /** Of the columns of /proc/stat; those after it repeat earlier ones. */
  private static final int STEAL = 7;

  private final long[] start = ticks();

  public void print() {
    long[] now = ticks();
    long all = LongStream.of(now).sum() - LongStream.of(start).sum();
    System.out.printf(
        Locale.ROOT,
        "Steal time: %.1f%%%n%n",
        100.0 * (double) (now[STEAL] - start[STEAL]) / (double) all);
  }

  private static long[] ticks() {
    try {
      return Stream.of(Files.readAllLines(Path.of("/proc/stat")).get(0).split(" +", -1))
          .skip(1)
          .limit(STEAL + 1)
          .mapToLong(Long::parseLong)
          .toArray();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
