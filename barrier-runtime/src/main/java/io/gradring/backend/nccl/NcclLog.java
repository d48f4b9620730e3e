package io.gradring.backend.nccl;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Posix;
import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies NCCL's lines to the executor's log. NCCL would write them to standard output, which nobody
 * reads and where a command prints results.
 */
final class NcclLog {
  private static final Logger LOG = LoggerFactory.getLogger("io.gradring.nccl");

  private NcclLog() {}

  /** Call it once, before NCCL starts. A file that the executor names is left as it is. */
  static void forward() {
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
