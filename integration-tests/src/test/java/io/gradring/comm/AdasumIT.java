package io.gradring.comm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.gradient.GradientContract;
import io.gradring.gradient.Plain;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Adasum over rank counts and host layouts, against the recursive reference. */
class AdasumIT {
  private static final int[] COUNTS = {1, 500, 0, 2, 497, 3};
  private static final long[] ENDS = {1, 501, 501, 503, 1000, 1003};

  /** A layout has a letter for each rank, which names its host. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        "a",
        "ab",
        "aaa",
        "aabb",
        "abcde",
        "abacba",
        "baaaacc",
        "aaaaaaaa",
        "aabbccdd",
        "abcdeabca"
      })
  void matchesTheReferenceOnTheHost(String layout) {
    check(new ThreadRanks(), layout);
  }

  @ParameterizedTest
  @ValueSource(strings = {"a", "ab", "aabb", "aba", "abca"})
  void matchesTheReferenceUnderNccl(String layout) {
    Simulation.need();
    check(new ThreadRanks().onNccl(""), layout);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aRankThatSumsInsteadIsNamed(int hosts) {
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .onHosts(rank -> rank * hosts)
                    .check(
                        2,
                        comm ->
                            comm.allReduce(new float[4], comm.rank() == 0 ? Op.ADASUM : Op.SUM)))
        .hasMessageContainingAll("calls differ", "4 x FLOAT32, ADASUM", "4 x FLOAT32, SUM");
  }

  @Test
  void theSettingChoosesTheForm() throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"))) {
      for (var settings :
          List.<Map<String, String>>of(Map.of(), Map.of("spark.gradring.adasum", "hierarchical"))) {
        float expected = settings.isEmpty() ? 2 : 1;
        new SparkRanks(spark, settings)
            .check(
                2,
                comm -> {
                  float[] orthogonal = new float[2];
                  orthogonal[comm.rank()] = 2;
                  comm.allReduce(orthogonal, Op.ADASUM);
                  assertThat(orthogonal).containsOnly(expected);
                });
      }
    }
  }

  private static void check(ThreadRanks ranks, String layout) {
    List<double[]> all =
        IntStream.range(0, layout.length()).mapToObj(GradientContract::related).toList();
    List<double[]> hostMeans =
        layout
            .chars()
            .distinct()
            .mapToObj(
                host ->
                    Plain.mean(
                        IntStream.range(0, all.size())
                            .filter(rank -> layout.charAt(rank) == host)
                            .mapToObj(all::get)
                            .toList()))
            .toList();
    for (AdasumForm form : AdasumForm.values()) {
      double[] expected = Plain.adasum(form == AdasumForm.FLAT ? all : hostMeans, COUNTS);
      ranks
          .onHosts(layout::charAt)
          .with(form)
          .check(
              all.size(),
              comm -> {
                for (DataType type :
                    List.of(
                        DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT32, DataType.FLOAT64)) {
                  Tensor fused = comm.tensor(type, expected.length);
                  fused.copyFrom(all.get(comm.rank()));
                  comm.adasum(fused, ENDS);
                  double[] result = Plain.read(fused);
                  assertThat(result)
                      .as("%s %s", form, type)
                      .containsExactly(expected, within(16 * GradientContract.precision(type)));
                  assertThat(comm.broadcastObject(result, 0)).isEqualTo(result);
                }
              });
    }
  }
}
