package io.gradring.benchmarks.host;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Processes that want a core each, until they are closed or this JVM ends. */
final class BusyProcesses implements AutoCloseable {
  private final List<Process> processes = new ArrayList<>();

  BusyProcesses(int count) throws IOException {
    // The count keeps the shell in user mode between its looks at the parent.
    String spin = "while kill -0 $PPID; do i=0; while [ $i -lt 10000 ]; do i=$((i+1)); done; done";
    for (int i = 0; i < count; i++) {
      processes.add(new ProcessBuilder("sh", "-c", spin).start());
    }
  }

  @Override
  public void close() {
    processes.forEach(Process::destroyForcibly);
  }
}
