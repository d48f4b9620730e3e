package io.gradring.gradient;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.spark.Gradring;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Checkpoints in a file system that has room for two and a half. */
@Tag("slow")
class FullFolderIT {
  @ParameterizedTest
  @ValueSource(strings = {"shared", "perRank"})
  void theErrorNamesTheFolderAndOnlyWholeCheckpointsStay(String kind, @TempDir Path folder) {
    List<String> line =
        Command.java(Project.classPath(), FullFolderIT.class.getName(), folder.toString(), kind);
    List<String> printed =
        Command.run(Command.withMount("size=2560k", folder.toString(), line), Map.of())
            .output()
            .lines()
            .toList();

    assertThat(printed.get(0))
        .contains("cannot save a checkpoint in", folder.toString(), "No space left on device");
    assertThat(printed.get(1)).isEqualTo("restored [2, 2]");
    assertThat(printed.subList(2, printed.size()))
        .isNotEmpty()
        .allMatch(file -> file.matches("step-0+[12]-[^/]+(/.*safetensors(.crc)?)?"));
  }

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    try (SparkSession spark =
        Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"))) {
      try {
        train(spark, arguments[0], arguments[1], 3);
      } catch (GradringException e) {
        System.out.println(e.getMessage());
      }
      System.out.println("restored " + train(spark, arguments[0], arguments[1], 0));
    }
    try (Stream<Path> files = Files.walk(folder)) {
      files.skip(1).map(folder::relativize).forEach(System.out::println);
    }
  }

  /** Saves 1 MiB at each step, and returns the step that it began at. */
  private static List<Long> train(SparkSession spark, String folder, String kind, int steps) {
    return Gradring.on(spark)
        .workers(2)
        .run(
            (comm, none) -> {
              Checkpoints checkpoints = Checkpoints.in(comm, folder);
              if (kind.equals("shared")) {
                checkpoints.shared("weights", comm.tensor(DataType.UINT8, 1 << 20));
              } else {
                checkpoints.perRank("weights", comm.tensor(DataType.UINT8, 1 << 19));
              }
              long first = checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
              for (long step = first + 1; step <= steps; step++) {
                checkpoints.save(step);
              }
              return first;
            });
  }
}
