package io.gradring.release;

import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the releases from 0.2.0 on stored. */
@Tag("slow")
class LaterReleasesIT {
  @TempDir Path scratch;

  @ParameterizedTest
  @ValueSource(strings = {"0.2.0", "0.3.0"})
  void itsEstimatorsAndTunerLoadAndItsFitsResume(String release) throws IOException {
    try (SparkSession spark = session()) {
      Stored.check(spark, storedBy(release), scratch);
      StoredModelling.check(spark, storedBy(release).resolve("modelling"), scratch);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"0.2.0", "0.3.0"})
  void itsPipelinePredicts(String release) throws IOException {
    StoredPipeline.check(storedBy(release).resolve("pipeline"), scratch);
  }

  @Test
  void treesAndPipelinesLoadAndResume() throws IOException {
    try (SparkSession spark = session()) {
      StoredTrees.check(spark, storedBy("0.3.0").resolve("trees"), scratch);
    }
    StoredPipeline.checkForLibsvm(storedBy("0.3.0").resolve("libsvm-pipeline"), scratch);
  }

  private static SparkSession session() {
    return Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
  }

  private static Path storedBy(String release) {
    return Project.path("integration-tests/src/test/resources/stored-by-" + release);
  }
}
