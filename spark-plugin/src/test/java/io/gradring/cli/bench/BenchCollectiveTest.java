package io.gradring.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchCollectiveTest {
  /**
   * In nccl-tests, the factor for n ranks is 2(n-1)/n for allreduce, (n-1)/n for allgather,
   * reducescatter and alltoall, and 1 for the others.
   */
  @ParameterizedTest
  @CsvSource({
    "ALLREDUCE, 1, 0",
    "ALLREDUCE, 2, 1",
    "ALLREDUCE, 8, 1.75",
    "ALLGATHER, 8, 0.875",
    "REDUCESCATTER, 4, 0.75",
    "ALLTOALL, 8, 0.875",
    "BROADCAST, 8, 1",
    "REDUCE, 8, 1",
    "SENDRECV, 8, 1"
  })
  void scalesBusBandwidthAsNcclTestsDoes(BenchCollective collective, int ranks, double factor) {
    assertThat(collective.busFactor(ranks)).isEqualTo(factor);
  }
}
