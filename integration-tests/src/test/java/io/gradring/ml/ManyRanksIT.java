package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.testing.Command;
import io.gradring.testing.Logs;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One JVM of 256 task slots, under a common limit on open files. */
@Tag("slow")
class ManyRanksIT {
  private static final int SLOTS = 256;
  private static final Pattern ROUND =
      Pattern.compile("Relayed a round .* in (\\d+) answers of (\\d+) bytes, with \\[(.*)] bytes");

  @Test
  void aFitGivesMllibsCoefficientsByDefaultAndOnEverySlot() {
    List<String> line =
        new ArrayList<>(List.of("bash", "-c", "ulimit -n 4096 && exec \"$@\"", "-"));
    line.addAll(Command.java(Project.classPath(), "-Xmx3g", Job.class.getName()));

    assertThat(Command.run(line, Map.of()).output().lines())
        .containsSubsequence("workers 1", "workers 256");
  }

  @Test
  void theDriversBytesForEachRankStayFlat() throws IOException {
    try (SparkSession spark = start()) {
      long few = driversBytes(spark, 16) / 16;

      assertThat(few).isPositive();
      for (int ranks : new int[] {64, SLOTS}) {
        assertThat(driversBytes(spark, ranks) / ranks).isLessThan(few * 11 / 10);
      }
    }
  }

  /** In and out, in all rounds of a run's start. */
  private static long driversBytes(SparkSession spark, int ranks) {
    try (Logs logs = new Logs()) {
      Gradring.on(spark).workers(ranks).run((comm, none) -> 0);
      return logs.lines().stream()
          .flatMap(line -> ROUND.matcher(line).results())
          .mapToLong(
              round ->
                  Long.parseLong(round.group(1)) * Long.parseLong(round.group(2))
                      + Arrays.stream(round.group(3).split(", ")).mapToLong(Long::parseLong).sum())
          .sum();
    }
  }

  private static SparkSession start() {
    return Sessions.start(Sessions.local(SLOTS).set("spark.gradring.backend", "host"));
  }

  /** Fails unless the coefficients agree, and prints each fit's workers. */
  static final class Job {
    public static void main(String[] none) throws IOException {
      Gradring.addListener(
          new RunListener() {
            @Override
            public void onStart(RunInfo run) {
              System.out.println("workers " + run.workers());
            }
          });
      try (SparkSession spark = start()) {
        Dataset<Row> data = Data.frame(spark, Fits.rows(20_000, 1), SLOTS).cache();
        double[] expected =
            Fits.numbers(new org.apache.spark.ml.classification.LogisticRegression(), data);
        for (int workers : new int[] {0, SLOTS}) {
          assertThat(Fits.numbers(new LogisticRegression().setNumWorkers(workers), data))
              .containsExactly(expected, within(1e-6));
        }
        assertThat(Fits.numbers(new LogisticRegression().setNumWorkers(SLOTS), data.coalesce(3)))
            .as("shuffled, with empty ranks")
            .containsExactly(expected, within(1e-6));
      }
    }

    private Job() {}
  }
}
