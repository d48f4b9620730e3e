package io.gradring.testing.gpu;

import io.gradring.testing.Needs;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Watches and disturbs the simulated GPU libraries in this process: NVIDIA's, or AMD's, which are
 * built from the same code.
 *
 * <p>The environment sets them up:
 *
 * <ul>
 *   <li>{@code SIMULATED_GPUS}: the number of devices, 4 by default and 16 at most.
 *   <li>{@code SIMULATED_MIG_SLICES}: makes the devices MIG slices, this many to a GPU.
 *   <li>{@code SIMULATED_NO_UUIDS}: makes AMD's devices lack UUIDs.
 *   <li>{@code SIMULATED_HIP_CODE}: a file of PTX for hipRTC to return.
 *   <li>{@code SIMULATED_NCCL_VERSION}: NCCL's version code, 22809 by default. For several in one
 *       process, see {@link NcclRange}.
 *   <li>{@code SIMULATED_FAULT}: a fault to {@linkplain #inject inject} when the driver loads.
 *   <li>{@code SIMULATED_REPORT}: a file that gains a line, {@code pid=... name=value ...} with
 *       every counter, whenever the process releases its last context.
 * </ul>
 */
public final class Simulation {
  private static final Optional<Path> DRIVER = findDriver();

  static {
    DRIVER.ifPresent(driver -> System.load(driver.toString()));
  }

  private Simulation() {}

  /** Whether the first driver on {@code LD_LIBRARY_PATH} is a simulated one. */
  public static boolean isActive() {
    return DRIVER.isPresent();
  }

  public static boolean isAmd() {
    return DRIVER.filter(driver -> driver.endsWith("libamdhip64.so.6")).isPresent();
  }

  /** The driver's folder. */
  static Path folder() {
    return DRIVER.orElseThrow().getParent();
  }

  /**
   * Reads a counter of the whole process.
   *
   * <ul>
   *   <li>{@code live_bytes}: device memory in use.
   *   <li>{@code live_resources}: device and pinned allocations, streams, events, modules, retained
   *       contexts, cuBLAS handles and NCCL communicators.
   *   <li>{@code violations}: broken rules, each of which is also printed to standard error.
   *   <li>{@code bytes_to_host}, {@code bytes_to_device}, {@code largest_copy_to_host}: copies.
   *   <li>{@code kernel_launches}, {@code gemms}, {@code collectives}, {@code unique_ids}: calls. A
   *       send or a receive counts as a collective.
   *   <li>{@code tf32_gemms}: the products that were allowed to round to TF32.
   *   <li>{@code allocations}: device and pinned allocations and frees, and loads of kernels.
   *   <li>{@code waits}: how often a thread has waited for all of a stream's work, which leaves a
   *       real GPU idle.
   *   <li>{@code inits_waiting}: ranks now inside a communicator's start.
   *   <li>{@code splits}: calls of {@code ncclCommSplit}.
   *   <li>{@code launches_held}: NCCL launches that {@code hold_launch} has stopped.
   *   <li>{@code blocking_ring_connections}: collectives that had to connect first, on the caller's
   *       thread, which nothing can abort.
   * </ul>
   *
   * @throws IllegalArgumentException if there is no such counter
   */
  public static long counter(String name) {
    requireActive();
    return readCounter(Objects.requireNonNull(name));
  }

  /** The physical index of the device whose context is current on this thread, or -1. */
  public static int currentDevice() {
    requireActive();
    return readCurrentDevice();
  }

  /**
   * Injects a fault on this thread's current device, or on every device if it has none.
   *
   * <ul>
   *   <li>{@code hang_init}: the rank never joins a communicator.
   *   <li>{@code fail_init}: the rank's start fails with a system error, and its peers wait.
   *   <li>{@code block_streams}: the device's streams make no progress.
   *   <li>{@code async_error}: started communicators report a system error, and their work stalls.
   *   <li>{@code sync_process}: allocations and loads wait for every device's kernels, as they may
   *       with peer access.
   *   <li>{@code full_queue}: a launch blocks until the fault is cleared.
   *   <li>{@code hang_split}, {@code fail_split}: the rank's split never ends, or fails.
   *   <li>{@code child_error}: communicators made by a split report a system error.
   *   <li>{@code hold_launch}: a launch stays inside NCCL until the fault is cleared.
   *   <li>{@code hang_connect}: a first transfer never reaches its peer.
   * </ul>
   *
   * @throws IllegalArgumentException if there is no such fault
   */
  public static void inject(String fault) {
    requireActive();
    addFault(Objects.requireNonNull(fault));
  }

  /** Clears every fault. Starts in this process that a fault holds up then fail. */
  public static void clearFaults() {
    if (isActive()) {
      removeFaults();
    }
  }

  private static void requireActive() {
    if (!isActive()) {
      throw new IllegalStateException("The simulated libcuda.so.1 is not on LD_LIBRARY_PATH");
    }
  }

  private static Optional<Path> findDriver() {
    return Arrays.stream(System.getenv().getOrDefault("LD_LIBRARY_PATH", "").split(":"))
        .flatMap(
            folder -> Stream.of("libcuda.so.1", "libamdhip64.so.6").map(Path.of(folder)::resolve))
        .filter(Files::exists)
        .findFirst()
        .map(Path::toAbsolutePath)
        .filter(driver -> Files.exists(driver.resolveSibling("simulated")));
  }

  private static native long readCounter(String name);

  private static native int readCurrentDevice();

  private static native void addFault(String fault);

  private static native void removeFaults();

  /** Skips a test that cannot run without them. */
  public static void need() {
    Needs.bridge();
    Needs.that(isActive(), "the simulated CUDA libraries");
  }
}
