package io.gradring.nccl;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Cublas;
import io.gradring.bridge.Cuda;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.Posix;
import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds NCCL and cuBLAS, and prepares the process's environment, which NCCL reads only once. */
final class Libraries {
  private static final Logger LOG = LoggerFactory.getLogger("io.gradring.nccl");
  private static final Map<String, Nccl> LOADED = new HashMap<>();

  private static final int OLDEST_CUBLAS = 11;
  private static final int NEWEST_CUBLAS = 13;
  private static final String CUBLAS_CURE =
      "Install a cuBLAS that is no newer than the driver on every executor, or name it in"
          + " spark.gradring.cublas.library";

  private Libraries() {}

  static synchronized Nccl nccl(NcclOptions options) {
    options.environment().forEach(Libraries::apply);
    if (LOADED.isEmpty()) {
      applyDefault("NCCL_DEBUG", "WARN");
      if (options.blockingLaunch()) {
        applyDefault(NcclCommunicator.LAZY_CONNECTIONS, "0");
      }
      forwardLog();
    }
    return LOADED.computeIfAbsent(
        options.ncclLibrary(),
        path ->
            new Nccl(
                LibrarySearch.candidates(path, List.of("libnccl.so.2"), options.python()),
                "Install NCCL 2.7 or later on every executor, or name it in"
                    + " spark.gradring.nccl.library"));
  }

  static Cublas cublas(NcclOptions options, CudaStream stream) {
    return new Cublas(cublasCandidates(options, Cuda.driverMajorVersion()), CUBLAS_CURE, stream);
  }

  static String describeCublas(NcclOptions options, boolean hasDriver) {
    int cuda = hasDriver ? Cuda.driverMajorVersion() : NEWEST_CUBLAS;
    return Cublas.describe(cublasCandidates(options, cuda), CUBLAS_CURE);
  }

  /** A cuBLAS that is newer than the driver loads, and then cannot start. */
  private static List<String> cublasCandidates(NcclOptions options, int driverMajorVersion) {
    List<String> names =
        IntStream.iterate(driverMajorVersion, major -> major >= OLDEST_CUBLAS, major -> major - 1)
            .mapToObj(major -> "libcublas.so." + major)
            .toList();
    return LibrarySearch.candidates(options.cublasLibrary(), names, options.python());
  }

  private static void apply(String name, String value) {
    if (Posix.environment(name).filter(value::equals).isEmpty()) {
      if (!LOADED.isEmpty()) {
        LOG.warn(
            "NCCL has already started in this executor, and may not see the new {}. Set it when the"
                + " application starts",
            name);
      }
      Posix.setEnvironment(name, value);
    }
  }

  private static void applyDefault(String name, String value) {
    if (Posix.environment(name).isEmpty()) {
      Posix.setEnvironment(name, value);
    }
  }

  /** NCCL would write to standard output, which nobody reads and where a command prints results. */
  private static void forwardLog() {
    if (Posix.environment("NCCL_DEBUG_FILE").isPresent()) {
      return;
    }
    try {
      Path pipe = Posix.createPipe();
      Thread reader = new Thread(() -> copyToLog(pipe), "gradring-nccl-log");
      reader.setDaemon(true);
      reader.start();
      Posix.setEnvironment("NCCL_DEBUG_FILE", pipe.toString());
    } catch (IOException e) {
      throw new BridgeException("cannot make a pipe for NCCL's log: " + e.getMessage(), e);
    }
  }

  private static void copyToLog(Path pipe) {
    try (BufferedReader lines = new BufferedReader(new FileReader(pipe.toFile(), UTF_8))) {
      lines
          .lines()
          .filter(line -> !line.isBlank())
          .forEach(
              line -> {
                if (line.contains("NCCL WARN")) {
                  LOG.warn("{}", line);
                } else {
                  LOG.info("{}", line);
                }
              });
    } catch (IOException e) {
      LOG.warn("Cannot read NCCL's log; set spark.gradring.nccl.env.NCCL_DEBUG_FILE to a file", e);
    }
  }
}
