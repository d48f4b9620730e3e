package io.gradring.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.gradring.Backend;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
  @ParameterizedTest
  @CsvSource({
    "spark.gradring.bakend, spark.gradring.backend",
    "spark.gradring.starttimeout, spark.gradring.startTimeout",
    "spark.gradring.transport, spark.gradring.host.transport",
    "timeout, spark.gradring.timeout",
    "spark.gradring.NCCL_DEBUG, spark.gradring.nccl.env.NCCL_DEBUG"
  })
  void suggestsTheRightKey(String typed, String meant) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Settings.check(typed, "1"))
        .withMessageContaining("Did you mean " + meant + "?");
  }

  @ParameterizedTest
  @CsvSource({
    "backend, gpu, nccl",
    "timeout, soon, 30s",
    "timeout, 0, 30s",
    "retries, -1, from 0",
    "network.ports, 9-1, 40000",
    "host.sharedMemory, much, 4g",
    "nccl.blockingLaunch, yes, true"
  })
  void saysWhatAValueMustBe(String key, String value, String hint) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Settings.check("spark.gradring." + key, value))
        .withMessageContainingAll(key, value, hint);
  }

  @Test
  void readsValuesAsSparkDoesAndLetsTheRunOverride() {
    SparkConf conf =
        new SparkConf(false)
            .set("spark.gradring.timeout", " 90 ")
            .set("spark.gradring.backend", "nccl")
            .set("spark.gradring.nccl.env.NCCL_DEBUG", "INFO");
    Settings settings = Settings.of(conf, null, Map.of("spark.gradring.backend", "Host"));
    assertThat(settings.get(Settings.TIMEOUT).duration()).isEqualTo(Duration.ofSeconds(90));
    assertThat(settings.get(Settings.START_TIMEOUT).duration()).isEqualTo(Duration.ofMinutes(2));
    assertThat(settings.get(Settings.BACKEND)).contains(Backend.HOST);
    assertThat(settings.ncclEnvironment()).isEqualTo(Map.of("NCCL_DEBUG", "INFO"));
  }

  @Test
  void theDocsHoldTheTableThatTheDeclarationsYield() throws IOException {
    assertThat(Files.readAllLines(Path.of("../docs/settings.md")))
        .filteredOn(row -> row.startsWith("| `spark.gradring."))
        .zipSatisfy(
            Settings.ALL,
            (row, setting) -> {
              String byDefault =
                  setting.defaultText().isEmpty() ? "" : "`" + setting.defaultText() + "`";
              assertThat(row)
                  .startsWith("| `" + setting.key() + "` | " + byDefault + " | ")
                  .doesNotEndWith("|  |");
            });
  }
}
