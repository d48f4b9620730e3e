package io.gradring.kernel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.KernelResults.Size;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.testing.gpu.PtxMode;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.commons.io.IOUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The PTX in the jar, run by the simulated driver's interpreter. */
class ShippedPtxIT {
  private static final int SECTOR_BYTES = 32;
  private static final int ANY_GRID = Integer.MAX_VALUE;

  private final Ranks gpu = new ThreadRanks().onNccl("");

  @BeforeEach
  void needsTheSimulation() {
    Simulation.need();
  }

  @Test
  void everyKernelEqualsItsHostTwinOnSeveralGridsAndRepeatsBitForBit() throws IOException {
    Set<String> run = new TreeSet<>();
    for (DataType type : new DataType[] {DataType.FLOAT32, DataType.FLOAT64}) {
      everyKernel(type, 1, 1, run);
      everyKernel(type, 3, 2, run);
      Map<String, double[]> first = everyKernel(type, ANY_GRID, 3, run);
      everyKernel(type, ANY_GRID, 4, run)
          .forEach((name, values) -> assertThat(values).as(name).isEqualTo(first.get(name)));
    }
    assertThat(run)
        .containsExactlyInAnyOrderElementsOf(
            Pattern.compile("\\.entry (\\w+)")
                .matcher(ptx())
                .results()
                .map(entry -> entry.group(1))
                .toList());
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT64, 4, 20000, 9001, 1",
    "FLOAT32, 50, 3000, 1001, 10",
    "FLOAT64, 9000, 500, 3, 1",
    "FLOAT32, 9000, 20000, 1, 1",
    "FLOAT64, 3000, 20000, 3, 10",
    "FLOAT32, 1000, 300, 3, 100"
  })
  void sparseProductsReadTheirRowsInAtMostTwiceTheLeastTransactions(
      DataType type, int rows, int columns, int length, int width) {
    gpu.check(
        1,
        comm -> {
          SparseRows x =
              SparseInputs.on(
                  comm, type, SparseInputs.random(rows, columns, row -> length, new Random(1)));
          SparseProducts kernels = new SparseProducts(comm);
          Tensor w = comm.tensor(type, (long) columns * width);
          Tensor z = comm.tensor(type, (long) rows * width);
          long entryBytes = x.values().count() * (type.bytes() + Integer.BYTES);
          long usedColumns = x.tiled().usedColumns().count();
          assertReads(
              () -> kernels.product(x, width, w, z),
              comm,
              entryBytes + 4L * rows,
              x.values(),
              x.indices());
          assertReads(
              () -> kernels.addTransposedProduct(x, width, z, w),
              comm,
              entryBytes + 8 * usedColumns,
              x.values(),
              x.indices());
        });
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32, 3000, 2",
    "FLOAT32, 1024, 10",
    "FLOAT32, 500, 17",
    "FLOAT64, 100, 257",
    "FLOAT32, 200, 33",
    "FLOAT32, 30, 1001",
    "FLOAT32, 3, 30001"
  })
  void theSoftmaxReadsItsRowsInAtMostTwiceTheLeastTransactions(
      DataType type, int rows, int columns) {
    gpu.check(
        1,
        comm -> {
          Kernels kernels = comm.kernels();
          Tensor z = comm.tensor(type, (long) rows * columns);
          Tensor bias = comm.tensor(type, columns);
          Tensor labels = comm.tensor(type, rows);
          Tensor weights = comm.tensor(type, rows);
          Tensor total = comm.tensor(DataType.FLOAT64, 1);
          kernels.fill(weights, 1);
          assertReads(
              () -> MarginLoss.softmax(kernels).apply(bias, labels, weights, 1, z, total),
              comm,
              (z.count() + 2L * rows) * type.bytes(),
              z,
              labels,
              weights);
        });
  }

  /** The error is too small for the comparison with the host twin to see. */
  @Test
  void aCentresNormAndItsErrorAddUpToTheExactSum() {
    double[] center = new Random(1).doubles(700, 1e8, 2e8).toArray();
    BigDecimal exact =
        Arrays.stream(center)
            .mapToObj(x -> new BigDecimal(x * x))
            .reduce(BigDecimal.ZERO, BigDecimal::add);
    gpu.check(
        1,
        comm -> {
          Tensor centers = comm.tensor(DataType.FLOAT64, center.length);
          Tensor both = comm.tensor(DataType.FLOAT64, 2);
          double[] read = new double[2];
          centers.copyFrom(center);
          try (PtxMode ptx = PtxMode.enter(1)) {
            comm.kernels()
                .launch(
                    DeclaredKernels.create(
                        "MeasureCenters", 1L, 700L, centers, both.slice(0, 1), both.slice(1, 1)));
            both.copyTo(read);
            assertThat(ptx.findings()).isEmpty();
          }
          assertThat(read[1]).isNotZero();
          assertThat(new BigDecimal(read[0]).add(new BigDecimal(read[1])))
              .isEqualByComparingTo(exact);
        });
  }

  @Test
  void noKernelAddsFloatsAtomically() throws IOException {
    assertThat(ptx().lines().filter(line -> line.matches("\\s*(atom|red)\\..*")))
        .isNotEmpty()
        .allMatch(line -> line.matches(".*\\.add\\.u(32|64)\\s.*"));
  }

  private static String ptx() throws IOException {
    return IOUtils.resourceToString("/io/gradring/bridge/kernels.ptx", UTF_8);
  }

  private Map<String, double[]> everyKernel(DataType type, int blocks, long seed, Set<String> run) {
    try (PtxMode ptx = PtxMode.enter(seed).onAtMost(blocks)) {
      Map<String, double[]> results = KernelResults.assertLikePlainJava(gpu, type, Size.SMALL);
      assertThat(ptx.findings()).isEmpty();
      run.addAll(ptx.kernelsRun());
      return results;
    }
  }

  /** Each of {@code rows} stands for its whole allocation. */
  private static void assertReads(Runnable work, Communicator comm, long bytes, Tensor... rows) {
    comm.synchronize();
    try (PtxMode ptx = PtxMode.enter(1)) {
      work.run();
      comm.synchronize();
      assertThat(ptx.findings()).isEmpty();
      long least = bytes / SECTOR_BYTES;
      long made = Arrays.stream(rows).mapToLong(part -> ptx.loadTransactions(part.address())).sum();
      assertThat(made).isBetween(least, 2 * least);
    }
  }
}
