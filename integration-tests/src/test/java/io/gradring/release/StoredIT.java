package io.gradring.release;

import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoredIT {
  static final Path FIRST_RELEASE =
      Project.path("integration-tests/src/test/resources/stored-by-0.1.0");

  @Test
  void whatTheFirstReleaseStoredLoadsAndResumes(@TempDir Path scratch) throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"))) {
      Stored.check(spark, FIRST_RELEASE, scratch);
    }
  }
}
