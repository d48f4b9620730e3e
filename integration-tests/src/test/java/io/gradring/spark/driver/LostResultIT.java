package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import io.gradring.spark.Gradring;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

class LostResultIT {
  /** A result that the driver has no room for. */
  record TooLarge() implements Serializable {
    private Object readResolve() {
      throw new OutOfMemoryError("Java heap space");
    }
  }

  @Test
  void aRunWhoseResultsSparkLosesEndsAndNamesTheDriversMemory() throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.withKryo(Sessions.local(2), false).set("spark.gradring.backend", "host"))) {
      Gradring<Object> job = Gradring.on(spark).workers(2);
      job.run((comm, none) -> comm.rank());
      Gradring<Object> impatient =
          job.set("spark.gradring.timeout", "3s").set("spark.gradring.startTimeout", "3s");
      assertTimeoutPreemptively(
          Duration.ofSeconds(30),
          () ->
              assertThatThrownBy(() -> impatient.run((comm, none) -> new TooLarge()))
                  .hasMessageContainingAll("deliver their results", "spark.driver.memory"));
      assertThat(job.run((comm, none) -> comm.rank())).containsExactly(0, 1);
    }
  }
}
