package io.gradring.testing;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Programs that run until the test is done. */
public final class Daemons implements AutoCloseable {
  private final List<Process> started = new ArrayList<>();

  public void start(List<String> line, Map<String, String> environment, Path log)
      throws IOException {
    ProcessBuilder builder =
        new ProcessBuilder(line)
            .redirectErrorStream(true)
            .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
    builder.environment().putAll(environment);
    started.add(builder.start());
  }

  @Override
  public void close() {
    started.stream()
        .flatMap(daemon -> Stream.concat(Stream.of(daemon.toHandle()), daemon.descendants()))
        .toList()
        .forEach(ProcessHandle::destroyForcibly);
  }
}
