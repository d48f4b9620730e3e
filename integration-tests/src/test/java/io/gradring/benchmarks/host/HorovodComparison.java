package io.gradring.benchmarks.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.Timing;
import io.gradring.gradient.GradientContract;
import io.gradring.gradient.GradientSync;
import io.gradring.gradient.Plain;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.SparkSession;

/** Adasum's results and the speed of fusion, beside a Horovod in a conda environment. */
public record HorovodComparison(Path environment) {
  private static final int TENSORS = 200;

  public void run() throws IOException {
    for (int ranks : new int[] {2, 4}) {
      // conda-forge's build refuses Adasum of float16.
      for (DataType type : List.of(DataType.FLOAT32, DataType.FLOAT64)) {
        compareAdasum(ranks, type);
      }
    }
    compareFusion();
  }

  /** The 1,003 values make 17 tensors of 59. */
  private void compareAdasum(int ranks, DataType type) throws IOException {
    Path folder = Files.createTempDirectory(Project.path("integration-tests/target"), "adasum");
    for (int rank = 0; rank < ranks; rank++) {
      double[] values = GradientContract.related(rank);
      ByteBuffer bytes = ByteBuffer.allocate(Double.BYTES * values.length);
      bytes.asDoubleBuffer().put(values);
      Files.write(folder.resolve(Integer.toString(rank)), bytes.array());
    }
    List<String> line = new ArrayList<>(horovod(ranks, "1").line());
    line.addAll(List.of("adasum", folder.toString(), type.name().toLowerCase(Locale.ROOT), "17"));
    Command.run(line, Map.of()).output();
    DoubleBuffer theirs =
        ByteBuffer.wrap(Files.readAllBytes(folder.resolve("result"))).asDoubleBuffer();
    double[] ours =
        new ThreadRanks()
            .run(
                ranks,
                comm -> {
                  Tensor fused = comm.tensor(type, 17 * 59);
                  fused.copyFrom(GradientContract.related(comm.rank()));
                  comm.adasum(fused, LongStream.rangeClosed(1, 17).map(i -> 59 * i).toArray());
                  return Plain.read(fused);
                })
            .get(0);
    double worst =
        IntStream.range(0, ours.length)
            .mapToDouble(i -> Math.abs(ours[i] - theirs.get(i)))
            .max()
            .orElseThrow();
    System.out.printf(
        Locale.ROOT,
        "Adasum of %s on %d ranks differs from Horovod's by at most %.1e%n",
        type,
        ranks,
        worst);
    assertThat(worst).isLessThan(4 * GradientContract.precision(type));
  }

  private void compareFusion() throws IOException {
    try (SparkSession spark = AllReduceComparison.executors(2)) {
      SparkRanks ranks =
          new SparkRanks(
              spark,
              Map.of("spark.gradring.backend", "host", "spark.gradring.host.transport", "tcp"));
      Table table = new Table();
      for (int count : new int[] {64, 256, 1024, 4096}) {
        Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
        contenders.put("Fused", () -> ranks.run(2, comm -> microseconds(comm, count, true)).get(0));
        contenders.put(
            "One call each", () -> ranks.run(2, comm -> microseconds(comm, count, false)).get(0));
        contenders.put("Horovod", bestHorovod(count));
        table.measure(Integer.toString(count), 5, contenders);
      }
      table
          .ratio("One call each", "Fused")
          .ratio("Horovod", "Fused")
          .print("µs a step, by elements in a tensor");
    }
  }

  private DoubleSupplier bestHorovod(int count) {
    Map<DoubleSupplier, Double> tried = new LinkedHashMap<>();
    for (String cycle : List.of("0", "0.1", "1")) {
      for (String style : List.of("grouped", "async")) {
        DoubleSupplier setting =
            () -> horovod(2, cycle).microseconds("time", TENSORS, count, style);
        tried.put(setting, setting.getAsDouble());
        System.err.println(
            "Horovod, " + style + " with a cycle of " + cycle + " ms: " + tried.get(setting));
      }
    }
    return tried.keySet().stream().min(Comparator.comparing(tried::get)).orElseThrow();
  }

  /** MPICH's default on one host is shared memory, which is quicker than its TCP. */
  private Peer horovod(int ranks, String cycleMilliseconds) {
    return new Peer(
        List.of(
            "env",
            "HOROVOD_CYCLE_TIME=" + cycleMilliseconds,
            environment.resolve("bin/mpiexec").toString(),
            "-iface",
            "lo",
            "-n",
            Integer.toString(ranks),
            environment.resolve("bin/python").toString(),
            Project.path("integration-tests/src/test/peers/horovod_peer.py").toString()));
  }

  private static double microseconds(Communicator comm, int count, boolean fused) {
    List<String> names = IntStream.range(0, TENSORS).mapToObj(i -> "tensor" + i).toList();
    GradientSync.Builder builder = GradientSync.on(comm);
    names.forEach(name -> builder.parameter(name, count));
    GradientSync sync = builder.build();
    List<Tensor> tensors = names.stream().map(sync::gradient).toList();
    sync.gradients()
        .copyFrom(IntStream.range(0, TENSORS * count).map(i -> comm.rank() + 1).toArray());
    Runnable step =
        fused
            ? () -> {
              sync.begin(1);
              names.forEach(sync::ready);
              sync.end();
            }
            : () -> tensors.forEach(tensor -> comm.allReduce(tensor, Op.AVERAGE));
    double seconds = Timing.seconds(comm, fused ? 2000 : 200, step);
    assertThat(Plain.read(sync.gradients())).containsOnly(1.5);
    return 1e6 * seconds;
  }
}
