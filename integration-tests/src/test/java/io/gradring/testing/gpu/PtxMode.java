package io.gradring.testing.gpu;

import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * While open, makes the simulated driver interpret the PTX of every launch in this process, instead
 * of running the kernel's host build.
 *
 * <p>The interpreter reports data races, reads of unset shared memory, overruns, misaligned
 * accesses, and barriers or shuffles that not all threads reach. Each finding also counts as a
 * {@linkplain Simulation#counter violation}. A launch runs only when something waits for its
 * stream, so wait before reading results. They stay readable until the next {@link #enter}.
 */
public final class PtxMode implements AutoCloseable {
  private boolean closed;

  private PtxMode() {}

  /**
   * Turns the mode on. The seed picks the order of blocks, warps and lanes.
   *
   * @throws IllegalStateException if the mode is already on, or the driver is not the simulated one
   */
  public static PtxMode enter(long seed) {
    if (!Simulation.isActive()) {
      throw new IllegalStateException("The simulated libcuda.so.1 is not on LD_LIBRARY_PATH");
    }
    if (!turnOn(seed)) {
      throw new IllegalStateException("Another PtxMode is still open");
    }
    return new PtxMode();
  }

  /** Gives later launches at most this many blocks, however many they ask for. */
  public PtxMode onAtMost(int blocks) {
    if (blocks < 1) {
      throw new IllegalArgumentException("Cannot launch on " + blocks + " blocks");
    }
    limitBlocks(blocks);
    return this;
  }

  /** Each names the kernel, the fault, the PTX line and the threads. A launch adds at most four. */
  public List<String> findings() {
    return List.of(readFindings());
  }

  /**
   * The 32-byte sectors loaded from the allocation that holds this address. A sector counts once
   * for each warp-level load that touches it, as if there were no cache.
   */
  public long loadTransactions(long deviceAddress) {
    return readSectors(deviceAddress);
  }

  /** How many launches have run. */
  public long launches() {
    return readLaunches().length;
  }

  /** The PTX names, such as {@code dot_f32}, of the kernels that have run. */
  public Set<String> kernelsRun() {
    return new TreeSet<>(List.of(readLaunches()));
  }

  @Override
  public void close() {
    if (!closed) {
      closed = true;
      turnOff();
    }
  }

  private static native boolean turnOn(long seed);

  private static native void turnOff();

  private static native void limitBlocks(int blocks);

  private static native String[] readFindings();

  private static native String[] readLaunches();

  private static native long readSectors(long deviceAddress);
}
