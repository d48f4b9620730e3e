package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.ml.family.kmeans.KMeansTask;
import io.gradring.ml.family.pca.PcaTask;
import io.gradring.ml.run.task.FitTask;
import io.gradring.testing.gpu.LaunchLog;
import io.gradring.testing.gpu.PtxMode;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Counts the blocks of the kernels that visit every row. An H100 has 132 multiprocessors. */
@ExtendWith(StrictSimulation.class)
class GpuGridsIT {
  private static final int ENOUGH_BLOCKS = 256;
  private static final int MILLION = 1_000_000;

  @ParameterizedTest
  @CsvSource({"10, 12, false", "10, 3, true", "1000, 2, false"})
  void kMeansFillsTheGpuAtAMillionRows(int k, int columns, boolean sparse) {
    assertThat(fewestBlocks(kMeans(k), MILLION, columns, sparse))
        .extractingByKeys(kMeansKernels(k <= columns, sparse))
        .allSatisfy(blocks -> assertThat(blocks).isGreaterThanOrEqualTo(ENOUGH_BLOCKS));
  }

  @ParameterizedTest
  @CsvSource({"false, weighted_design", "true, sum_pieces"})
  void aGlmFillsTheGpuAtAMillionRows(boolean sparse, String kernel) {
    assertThat(fewestBlocks(RankFits.POISSON, MILLION, 3, sparse))
        .extractingByKeys(kernel, "link_means", "link_slopes", "reweigh")
        .allSatisfy(blocks -> assertThat(blocks).isGreaterThanOrEqualTo(ENOUGH_BLOCKS));
  }

  /** The grids above would mean nothing if their blocks were idle. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyBlockOfKMeansHasWork(boolean sparse) {
    Map<String, Integer> launched = fewestBlocks(kMeans(10), 1100, 12, sparse);
    try (PtxMode ptx = PtxMode.enter(1)) {
      Map<String, Integer> working = fewestBlocks(kMeans(10), 1100, 12, sparse);
      assertThat(ptx.findings()).isEmpty();
      for (String kernel : kMeansKernels(!sparse, sparse)) {
        // A cut in the sorted rows has no piece if it falls between two clusters.
        int idle = kernel.equals("sum_pieces") ? 2 : 0;
        assertThat(working.get(kernel))
            .as(kernel)
            .isGreaterThan(3)
            .isBetween(launched.get(kernel) - idle, launched.get(kernel));
      }
    }
  }

  @Test
  void aColumnThatEveryRowHasIsSharedByManyBlocks() {
    try (PtxMode ptx = PtxMode.enter(1)) {
      assertThat(fewestBlocks(new PcaTask(1, "features"), 17_000, 1, true).get("sum_pieces"))
          .isGreaterThanOrEqualTo(ENOUGH_BLOCKS);
      assertThat(ptx.findings()).isEmpty();
    }
  }

  private static FitTask<?> kMeans(int k) {
    return new KMeansTask(k, false, 0, 1, new double[0], "features");
  }

  private static String[] kMeansKernels(boolean keepsBounds, boolean sparse) {
    List<String> kernels =
        new ArrayList<>(
            List.of(
                "squared_norms",
                "hash_rows",
                "waiting_times",
                "nearest_centers",
                "count_keys",
                "place_by_key",
                "sum_pieces"));
    if (sparse) {
      kernels.add("sparse_center_products");
    } else if (keepsBounds) {
      kernels.add("loosen_bounds");
    }
    return kernels.toArray(String[]::new);
  }

  /** In a fit of one iteration. */
  private static Map<String, Integer> fewestBlocks(
      FitTask<?> task, int rows, int columns, boolean sparse) {
    int blocks = Math.max(1, rows / 10_000);
    List<Object[]> input =
        IntStream.range(0, blocks)
            .mapToObj(seed -> RankFits.block(rows / blocks, columns, sparse, seed))
            .toList();
    return LaunchLog.fewestBlocks(
        () ->
            new ThreadRanks()
                .onNccl("")
                .check(1, comm -> RankFits.fit(comm, task, DataType.FLOAT64, 1, input)));
  }
}
