package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.gpu.Simulation;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/** Runs a fit on 1 to 3 workers of both backends, with its rows in memory and in a file. */
final class Grid {
  private Grid() {}

  /** Another {@code turn} pairs the workers with other backends and memory. */
  static void each(SparkSession spark, int turn, IntConsumer onWorkers) {
    Simulation.need();
    long violations = Simulation.counter("violations");
    try {
      for (int workers = 1; workers <= 3; workers++) {
        spark.conf().set("spark.gradring.backend", (workers + turn) % 2 == 0 ? "host" : "nccl");
        spark.conf().set("spark.gradring.dataMemory", (workers + turn) % 3 == 0 ? "30k" : "0");
        onWorkers.accept(workers);
      }
    } finally {
      spark.conf().set("spark.gradring.backend", "host");
      spark.conf().unset("spark.gradring.dataMemory");
    }
    assertThat(Simulation.counter("violations")).isEqualTo(violations);
    assertThat(Simulation.counter("live_resources")).isZero();
  }

  /** Each has a weight of 1. */
  static List<Row> rows(Stream<Vector> vectors) {
    return vectors.map(vector -> RowFactory.create(0.0, vector, 1.0)).toList();
  }
}
