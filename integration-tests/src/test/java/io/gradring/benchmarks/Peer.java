package io.gradring.benchmarks;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** One of the timing programs in src/test/peers, and the way to start it. */
public record Peer(List<String> line) {
  public static Peer compile(String compiler, String source, String... libraries) {
    String program =
        Project.path("integration-tests/target/" + source.substring(0, source.indexOf('.')))
            .toString();
    List<String> line =
        new ArrayList<>(
            List.of(
                compiler,
                "-O3",
                "-march=native",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-o",
                program,
                Project.path("integration-tests/src/test/peers/" + source).toString()));
    line.addAll(List.of(libraries));
    Command.run(line, Map.of()).output();
    return new Peer(List.of(program));
  }

  /** Under Open MPI, on loopback. Algorithm 0 is its own choice. */
  public Peer underMpi(int ranks, String transport, int algorithm) {
    boolean crowded = ranks > Runtime.getRuntime().availableProcessors();
    String launcher =
        "mpirun --allow-run-as-root -np "
            + ranks
            + (crowded
                ? " --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
                : " --bind-to core")
            + " --mca pml ob1 --mca btl self,"
            + transport
            + " --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
            + " --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm "
            + algorithm;
    return new Peer(Stream.concat(Stream.of(launcher.split(" ")), line.stream()).toList());
  }

  public double microseconds(Object... arguments) {
    return lastNumber(output(arguments).strip());
  }

  /** The times of a sweep, in the order of its sizes. */
  public double[] microsecondsBySize(Object... arguments) {
    return output(arguments)
        .lines()
        .filter(row -> row.matches("\\d+ [\\d.]+"))
        .mapToDouble(Peer::lastNumber)
        .toArray();
  }

  /** With the folder first on the loader's path. */
  public Peer loadingFrom(Path folder) {
    String rest = System.getenv("LD_LIBRARY_PATH");
    String path = "LD_LIBRARY_PATH=" + folder + (rest == null ? "" : ":" + rest);
    return new Peer(Stream.concat(Stream.of("env", path), line.stream()).toList());
  }

  private String output(Object... arguments) {
    List<String> whole =
        Stream.concat(line.stream(), Stream.of(arguments).map(String::valueOf)).toList();
    return Command.run(whole, Map.of()).output();
  }

  private static double lastNumber(String text) {
    return Double.parseDouble(text.substring(text.lastIndexOf(' ') + 1));
  }
}
