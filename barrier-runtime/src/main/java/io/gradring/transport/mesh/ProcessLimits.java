package io.gradring.transport.mesh;

import com.sun.management.UnixOperatingSystemMXBean;
import io.gradring.failure.RankFailure;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** How many files and memory mappings a process may have, and how many it had when it was asked. */
public record ProcessLimits(long maxFiles, long openFiles, long maxMappings, long mappings) {
  /** Left for what Spark and the worker open meanwhile, and for connections on their way. */
  private static final int RESERVED_FILES = 64;

  /** A ring buffer and slots for each rank of the host, and room for two splits. */
  private static final int MAPPINGS_PER_RANK = 4;

  private static final long UNLIMITED = Long.MAX_VALUE;

  public static ProcessLimits ofThisProcess() {
    long maxFiles = UNLIMITED;
    long openFiles = 0;
    if (ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix) {
      maxFiles = unix.getMaxFileDescriptorCount();
      try {
        openFiles = unix.getOpenFileDescriptorCount();
      } catch (InternalError noFileToCountWith) {
        openFiles = maxFiles;
      }
    }
    try (Stream<String> limit = Files.lines(Path.of("/proc/sys/vm/max_map_count"));
        Stream<String> mappings =
            Files.lines(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1)) {
      return new ProcessLimits(
          maxFiles, openFiles, Long.parseLong(limit.findFirst().orElseThrow()), mappings.count());
    } catch (IOException noProc) {
      return new ProcessLimits(maxFiles, openFiles, UNLIMITED, 0);
    }
  }

  boolean hasRoomForFiles(long files) {
    return files <= maxFiles - openFiles - RESERVED_FILES;
  }

  RankFailure tooFewFiles(String purpose, long files) {
    return RankFailure.primary(
        "too many open files: "
            + purpose
            + ", this executor needs "
            + (openFiles + RESERVED_FILES + files)
            + ", and its limit is "
            + maxFiles
            + ". Raise the executors' limit on open files (ulimit -n), or put fewer ranks in each");
  }

  void checkMappings(int ranksOnHost) {
    long needed = mappings + (long) MAPPINGS_PER_RANK * ranksOnHost;
    if (needed > maxMappings) {
      throw RankFailure.primary(
          "too many memory mappings: for the "
              + ranksOnHost
              + " ranks of its host, this executor needs "
              + needed
              + ", and its limit is "
              + maxMappings
              + ". Raise vm.max_map_count, or set spark.gradring.host.transport to tcp");
    }
  }

  /** Every JVM of the host may map every shared tensor. They get half of what is left. */
  long sharedTensorsPerRank(int ranksOnHost) {
    return Math.max(0, (maxMappings - mappings) / ranksOnHost - MAPPINGS_PER_RANK) / 2;
  }
}
