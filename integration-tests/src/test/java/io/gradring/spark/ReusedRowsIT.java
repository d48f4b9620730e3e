package io.gradring.spark;

import io.gradring.testing.spark.Inputs;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An iterator may refill one object for every row. */
class ReusedRowsIT {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyKindOfRowReachesTheWorkersWithItsOwnValue(boolean kryo, @TempDir Path scratch)
      throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.withKryo(Sessions.local(3), kryo).set("spark.gradring.backend", "host"))) {
      SoftAssertions softly = new SoftAssertions();
      for (Inputs kind : Inputs.values()) {
        if (kind.suits(kryo)) {
          JavaRDD<?> input = kind.of(spark, 3000, 3, scratch);
          for (int workers = 2; workers <= 3; workers++) {
            softly
                .assertThat(Gradring.on(input).workers(workers).run(Inputs::moments).get(0))
                .as("%s on %d workers", kind, workers)
                .isEqualTo(Inputs.expectedMoments(3000));
          }
        }
      }
      softly.assertAll();
    }
  }
}
