package io.gradring.benchmarks.network;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/**
 * Times single calls of ranks that have one kernel, from the first rank's start to the last one's
 * end. They start together at a barrier in a mapped file: one over the network would release them
 * up to a hop apart, and so hide a hop of the call.
 *
 * <p>The file has a cache line for each rank, with its count of barriers, its start and its end.
 * open_mpi_collectives.c does the same.
 */
final class SharedStopwatch {
  private static final VarHandle LONGS =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
  private static final int SLOT = 64;
  private static final int START = 8;
  private static final int END = 16;
  private static final int WARM_UP = 5;
  private static final long PATIENCE_NANOS = TimeUnit.MINUTES.toNanos(1);

  private final ByteBuffer slots;
  private final int rank;
  private final int ranks;
  private long meetings;

  SharedStopwatch(String file, int rank, int ranks) throws IOException {
    try (FileChannel channel =
        FileChannel.open(Path.of(file), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      this.slots = channel.map(FileChannel.MapMode.READ_WRITE, 0, (long) SLOT * ranks);
    }
    this.rank = rank;
    this.ranks = ranks;
  }

  static String newFile(Path folder, int ranks) {
    try {
      return Files.write(Files.createTempFile(folder, "stopwatch", ""), new byte[SLOT * ranks])
          .toString();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  double medianMicroseconds(int samples, Runnable call) {
    double[] times = new double[samples];
    for (int i = -WARM_UP; i < samples; i++) {
      times[Math.max(i, 0)] = once(call);
    }
    Arrays.sort(times);
    return times[samples / 2];
  }

  private double once(Runnable call) {
    meet();
    set(START, System.nanoTime());
    call.run();
    set(END, System.nanoTime());
    meet();
    long first = Long.MAX_VALUE;
    long last = Long.MIN_VALUE;
    for (int peer = 0; peer < ranks; peer++) {
      first = Math.min(first, get(peer, START));
      last = Math.max(last, get(peer, END));
    }
    return (double) (last - first) / 1e3;
  }

  @SuppressWarnings("ThreadPriorityCheck") // The ranks outnumber the cores.
  private void meet() {
    set(0, ++meetings);
    long since = System.nanoTime();
    for (int peer = 0; peer < ranks; peer++) {
      while (get(peer, 0) < meetings) {
        if (System.nanoTime() - since > PATIENCE_NANOS) {
          throw new IllegalStateException("Rank " + peer + " did not reach the stopwatch");
        }
        Thread.yield();
      }
    }
  }

  private void set(int field, long value) {
    LONGS.setVolatile(slots, rank * SLOT + field, value);
  }

  private long get(int peer, int field) {
    return (long) LONGS.getVolatile(slots, peer * SLOT + field);
  }
}
