package io.gradring.release;

import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class SecondReleaseIT {
  private static final Path STORED =
      Project.path("integration-tests/src/test/resources/stored-by-0.2.0");

  @TempDir Path scratch;

  @Test
  void itsEstimatorsAndTunerLoadAndItsFitsResume() throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"))) {
      Stored.check(spark, STORED, scratch);
      StoredModelling.check(spark, STORED.resolve("modelling"), scratch);
    }
  }

  @Test
  void itsPipelinePredicts() throws IOException {
    StoredPipeline.check(STORED.resolve("pipeline"), scratch);
  }
}
