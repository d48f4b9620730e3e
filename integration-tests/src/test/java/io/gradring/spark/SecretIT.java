package io.gradring.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.Communicator;
import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The event log holds the settings, and all that Spark's own pages show. */
@Tag("slow")
class SecretIT {
  @Test
  void aRunsSecretIsInNoLogAndNoSetting(@TempDir Path folder) throws IOException {
    StringBuilder written = new StringBuilder();
    byte[] secret;
    try (Logs logs = new Logs();
        SparkSession spark =
            Sessions.start(
                Sessions.local(2)
                    .set("spark.gradring.backend", "host")
                    .set("spark.eventLog.enabled", "true")
                    .set("spark.eventLog.dir", folder.toString())
                    .set("spark.eventLog.compress", "false")
                    .set("spark.eventLog.rolling.enabled", "false"))) {
      secret = Gradring.on(spark).workers(2).run((comm, none) -> secretOf(comm)).get(0);
      written.append(logs.lines()).append(spark.conf().getAll());
    }
    written.append(
        Files.readString(folder.toFile().listFiles(file -> !file.isHidden())[0].toPath()));

    assertThat(secret).hasSize(32);
    assertThat(written)
        .contains("backend", "SparkListenerTaskEnd")
        .doesNotContainIgnoringCase(
            HexFormat.of().formatHex(secret),
            Base64.getEncoder().encodeToString(secret),
            Arrays.toString(secret));
  }

  private static byte[] secretOf(Communicator comm) throws IllegalAccessException {
    Object part = comm;
    for (String field : List.of("session", "health", "supervisor", "spec", "secret", "key")) {
      part = FieldUtils.readField(part, field, true);
    }
    return (byte[]) part;
  }
}
