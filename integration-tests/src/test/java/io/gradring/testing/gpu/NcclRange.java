package io.gradring.testing.gpu;

import io.gradring.testing.ranks.ThreadRanks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The ranges of NCCL's versions that behave differently, each posed by one of its releases. */
public enum NcclRange {
  /** There are no sends and receives, and a launch waits for the other ranks of its process. */
  FROM_2_4(4, 8),
  /** There is no average and no bfloat16. */
  FROM_2_7(7, 8),
  /** Every call blocks. */
  FROM_2_10(13, 4),
  /**
   * A non-blocking start or first transfer leaves a job in the calling thread's storage. Only that
   * thread can join or abort it.
   */
  FROM_2_14(14, 3),
  /** The communicator's next call joins the job. Until then its thread may call no other. */
  FROM_2_19(21, 5),
  /** A first collective may connect, and then blocks even on a non-blocking communicator. */
  FROM_2_22(22, 3),
  /** Every non-blocking call leaves a job. */
  FROM_2_23(25, 1),
  /** A poll joins the job too. */
  FROM_2_26(26, 2),
  /** Jobs are on the heap. */
  FROM_2_27(30, 7);

  private static final Map<NcclRange, Path> LIBRARIES = new ConcurrentHashMap<>();

  private final int minor;
  private final int patch;

  NcclRange(int minor, int patch) {
    this.minor = minor;
    this.patch = patch;
  }

  public boolean isAtLeast(NcclRange other) {
    return compareTo(other) >= 0;
  }

  /** Such as 2.25.1. */
  public String release() {
    return "2." + minor + "." + patch;
  }

  public ThreadRanks ranks() {
    return new ThreadRanks().onNccl(library());
  }

  /** A copy of the simulated NCCL, which takes its version code from its file's name. */
  public String library() {
    return LIBRARIES.computeIfAbsent(this, NcclRange::copyLibrary).toString();
  }

  private Path copyLibrary() {
    int code = (minor < 9 ? 2000 : 20_000) + 100 * minor + patch;
    try {
      Path folder = Files.createTempDirectory(Simulation.folder(), "posing");
      Path copy = folder.resolve("libnccl-" + code + ".so");
      folder.toFile().deleteOnExit();
      copy.toFile().deleteOnExit();
      return Files.copy(Simulation.folder().resolve("libnccl-posing.so"), copy);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
