package io.gradring.benchmarks;

import io.gradring.Communicator;
import java.util.ArrayList;
import java.util.List;

/** Times work that all ranks do together. */
public final class Timing {
  private Timing() {}

  public static double once(Communicator comm, Runnable work) {
    comm.barrier();
    long start = System.nanoTime();
    work.run();
    return (double) (System.nanoTime() - start) / 1e9;
  }

  /** The seconds to queue the work so many times on an idle device, and to wait for it once. */
  public static double queued(Communicator comm, int times, Runnable work) {
    comm.synchronize();
    return once(
        comm,
        () -> {
          for (int time = 0; time < times; time++) {
            work.run();
          }
          comm.synchronize();
        });
  }

  /** The median seconds of the work, after a warm-up of a fifth as many runs. */
  public static double seconds(Communicator comm, int runs, Runnable work) {
    List<Double> times = new ArrayList<>();
    for (int run = -(runs / 5 + 1); run < runs; run++) {
      double seconds = once(comm, work);
      if (run >= 0) {
        times.add(seconds);
      }
    }
    return Table.median(times);
  }
}
