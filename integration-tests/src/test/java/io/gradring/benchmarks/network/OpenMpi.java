package io.gradring.benchmarks.network;

import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.signature.Collective;
import io.gradring.testing.spark.Namespaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Open MPI over TCP, with one rank in each namespace and each of its algorithms in turn. */
final class OpenMpi {
  /** A function, and the last of coll_tuned's algorithms for it. Algorithm 0 is its own choice. */
  private record MpiCall(Collective collective, String name, int lastAlgorithm) {
    boolean has(int algorithm) {
      // The barrier's fifth is for two ranks, as are those past the last.
      return algorithm <= lastAlgorithm && !(collective == Collective.BARRIER && algorithm == 5);
    }
  }

  private static final List<MpiCall> FUNCTIONS =
      List.of(
          new MpiCall(Collective.BARRIER, "barrier", 6),
          new MpiCall(Collective.ALL_REDUCE, "allreduce", 6),
          new MpiCall(Collective.BROADCAST, "bcast", 9),
          new MpiCall(Collective.REDUCE, "reduce", 7),
          new MpiCall(Collective.ALL_GATHER, "allgather", 5),
          new MpiCall(Collective.REDUCE_SCATTER, "reduce_scatter_block", 4),
          new MpiCall(Collective.REDUCE_SCATTER, "reduce_scatter", 4),
          new MpiCall(Collective.ALL_TO_ALL, "alltoall", 4));

  private final Peer program = Peer.compile("mpicc", "open_mpi_collectives.c");
  private final Path folder;
  private final Path agent;
  private final int ranks;

  /** By point, and then by function and algorithm. */
  private final Map<Point, Map<String, List<Double>>> times = new HashMap<>();

  /** This process must be in the first namespace. Their names are {@code prefix} and an address. */
  OpenMpi(Path folder, String prefix, int ranks) throws IOException {
    this.folder = folder;
    this.ranks = ranks;
    this.agent =
        Files.createTempFile(
            folder,
            "agent",
            ".sh",
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    // It stands in for ssh. Open MPI tells hosts apart by their names.
    Files.writeString(
        agent,
        """
        #!/bin/sh
        host=$1
        shift
        exec ip netns exec "%s$host" unshare --uts sh -c "hostname host${host##*.}; $*"
        """
            .formatted(prefix));
  }

  /** Times every algorithm once more. */
  void measure(List<Point> points, int samples) {
    int last = FUNCTIONS.stream().mapToInt(MpiCall::lastAlgorithm).max().orElseThrow();
    for (int algorithm = 0; algorithm <= last; algorithm++) {
      measure(points, samples, algorithm);
    }
  }

  /** The name and the median time of the quickest. */
  Map.Entry<String, Double> best(Point point) {
    return times.get(point).entrySet().stream()
        .map(entry -> Map.entry(entry.getKey(), Table.median(entry.getValue())))
        .min(Map.Entry.comparingByValue())
        .orElseThrow();
  }

  private void measure(List<Point> points, int samples, int algorithm) {
    List<String> line = launcher();
    List<Object> arguments =
        new ArrayList<>(List.of(SharedStopwatch.newFile(folder, ranks), samples));
    List<List<Double>> cells = new ArrayList<>();
    for (MpiCall function : FUNCTIONS) {
      for (Point point : points) {
        if (function.has(algorithm) && point.collective() == function.collective()) {
          arguments.addAll(List.of(function.name(), point.bytes()));
          cells.add(
              times
                  .computeIfAbsent(point, first -> new HashMap<>())
                  .computeIfAbsent(function.name() + " " + algorithm, first -> new ArrayList<>()));
        }
      }
      if (function.has(algorithm)) {
        line.addAll(
            List.of("--mca", "coll_tuned_" + function.name() + "_algorithm", "" + algorithm));
      }
    }
    line.addAll(program.line());
    double[] measured = new Peer(line).microsecondsBySize(arguments.toArray());
    for (int i = 0; i < cells.size(); i++) {
      cells.get(i).add(measured[i]);
    }
  }

  private List<String> launcher() {
    String hosts =
        IntStream.range(0, ranks).mapToObj(Namespaces::address).collect(Collectors.joining(","));
    List<String> line =
        new ArrayList<>(
            List.of("mpirun", "--allow-run-as-root", "--host", hosts, "--bind-to", "none"));
    Map.of(
            "plm_rsh_agent", agent.toString(),
            "plm_rsh_no_tree_spawn", "1",
            "rtc", "^hwloc",
            "pml", "ob1",
            "btl", "self,tcp",
            "btl_tcp_if_include", Namespaces.SUBNET,
            "oob_tcp_if_include", Namespaces.SUBNET,
            "mpi_yield_when_idle", "1",
            "coll_tuned_use_dynamic_rules", "1")
        .forEach((key, value) -> line.addAll(List.of("--mca", key, value)));
    return line;
  }
}
