package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.GradringException;
import io.gradring.spark.Gradring;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** Faults in a barrier stage. {@code -Dfaults=200} is the long form. */
@Tag("slow")
class FaultsIT {
  private static final int WORKERS = FaultInjector.WORKERS;
  private static final int FAULTS = Integer.getInteger("faults", 12);

  private static SparkSession spark;
  private static FaultInjector injector;

  @TempDir static Path folders;

  @BeforeAll
  static void start() {
    Simulation.need();
    spark =
        Sessions.start(
            Sessions.executors(WORKERS)
                .set("spark.plugins", FaultPlugin.class.getName())
                .set("spark.deploy.maxExecutorRetries", "-1"));
    injector = new FaultInjector(spark, ProcessHandle.current());
  }

  @AfterAll
  static void stop() {
    if (spark != null) {
      System.out.println(
          "Milliseconds from a kill until the other rank's task had ended: "
              + injector.killsNoticed);
      spark.stop();
    }
  }

  @TestFactory
  Stream<DynamicTest> everyFaultEndsInTheRightResult() {
    return FaultInjector.faults(FAULTS, folders).stream()
        .map(fault -> DynamicTest.dynamicTest(fault.toString(), () -> injector.inflict(fault)));
  }

  @Test
  void givesUpWhenTheRetriesAreSpent() {
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .workers(WORKERS)
                    .set("spark.gradring.retries", "0")
                    .run(
                        (comm, none) -> {
                          if (comm.rank() == 1) {
                            Runtime.getRuntime().halt(1);
                          }
                          comm.barrier();
                          return 0;
                        }))
        .isInstanceOf(GradringException.class)
        .hasMessageContainingAll("lost an executor", "spark.gradring.retries");
    assertThat(Gradring.on(spark).workers(WORKERS).run((comm, none) -> comm.rank()))
        .containsExactly(0, 1);
  }
}
