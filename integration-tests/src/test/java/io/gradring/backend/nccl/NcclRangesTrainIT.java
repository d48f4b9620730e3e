package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.cli.Flags;
import io.gradring.cli.train.IdxFiles;
import io.gradring.testing.gpu.NcclRange;
import io.gradring.testing.gpu.Simulation;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The command train, on three simulated GPUs and each range of NCCL's versions. */
class NcclRangesTrainIT extends SimulatedRuns {
  @TempDir static Path folder;
  private static double lossOnHost;

  @BeforeAll
  static void trainOnHost() throws IOException {
    IdxFiles.write(folder);
    lossOnHost = train("host", "").get("loss").asDouble();
    assertThat(lossOnHost).as("below a guess's among six classes").isLessThan(0.9 * Math.log(6));
  }

  @ParameterizedTest
  @EnumSource
  void givesTheHostsLoss(NcclRange range) throws IOException {
    long collectives = Simulation.counter("collectives");
    JsonNode report = train("nccl", range.library());
    assertThat(report.get("workers").asInt()).isEqualTo(3);
    assertThat(Simulation.counter("collectives")).isGreaterThan(collectives);
    assertThat(report.get("loss").asDouble()).isCloseTo(lossOnHost, within(1e-5));
  }

  private static JsonNode train(String backend, String library) throws IOException {
    return Flags.execute(
            "train",
            "--data=" + folder,
            "--workers=3",
            "--epochs=6",
            "--batch-size=128",
            "--json",
            "--conf=spark.master=local[3]",
            "--conf=spark.gradring.backend=" + backend,
            "--conf=spark.gradring.nccl.library=" + library)
        .json();
  }
}
