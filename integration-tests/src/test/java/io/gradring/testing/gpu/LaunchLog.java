package io.gradring.testing.gpu;

import java.util.Map;
import java.util.stream.Collectors;

/** Counts the blocks of the kernels that the simulated driver runs in this process. */
public final class LaunchLog {
  private LaunchLog() {}

  /**
   * Returns the blocks of each kernel's smallest launch during the work. In {@link PtxMode}, only
   * the blocks that wrote to a tensor count.
   */
  public static Map<String, Integer> fewestBlocks(Runnable work) {
    if (!Simulation.isActive()) {
      throw new IllegalStateException("The simulated libcuda.so.1 is not on LD_LIBRARY_PATH");
    }
    String log;
    start();
    try {
      work.run();
    } finally {
      log = stop();
    }
    return log.lines()
        .map(line -> line.split(" ", -1))
        .collect(Collectors.toMap(line -> line[0], line -> Integer.valueOf(line[1]), Math::min));
  }

  private static native void start();

  private static native String stop();
}
