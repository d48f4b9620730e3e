package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.cli.Flags;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.lang3.ArrayUtils;

/** What {@code train --pipeline} stores. The commands start a session of their own. */
final class StoredPipeline {
  /** The label is 2x, and 10 more in Lyon. The mean of x is 2. */
  private static final String TABLE =
      "x,city,y\n1,Oslo,2\n2,Oslo,4\n3,Oslo,6\n1,Lyon,12\n3,Lyon,16\n";

  private StoredPipeline() {}

  static void write(Path folder) throws IOException {
    Path table = Files.writeString(Files.createTempFile("table", ".csv"), TABLE);
    run("train", "--model=linear", "--data=" + table, "--pipeline=" + folder);
    Files.delete(table);
  }

  static void check(Path stored, Path scratch) throws IOException {
    Path data = Files.writeString(scratch.resolve("new.csv"), "city,x\nLYON,5\nOslo,\nRome,4\n");
    Path out = scratch.resolve("out.csv");
    run("predict", "--pipeline=" + stored, "--data=" + data, "--out=" + out);
    assertThat(
            Files.readAllLines(out).stream()
                .skip(1)
                .mapToDouble(line -> Double.parseDouble(line.split(",", -1)[2]))
                .toArray())
        .containsExactly(new double[] {20, 4, 8}, within(1e-9));
  }

  /** A tree that tells the first of two features, whose indices count from 0, from the second. */
  static void writeForLibsvm(Path folder) throws IOException {
    Path table = Files.createTempFile("table", ".libsvm");
    Files.writeString(table, "3 0:1\n7 1:1\n".repeat(5));
    run("train", "--model=tree", "--zero-based", "--data=" + table, "--pipeline=" + folder);
    Files.delete(table);
  }

  static void checkForLibsvm(Path stored, Path scratch) throws IOException {
    Path data = Files.writeString(scratch.resolve("new.libsvm"), "3 1:1\n3 0:1\n");
    Path out = scratch.resolve("libsvm.csv");
    run("predict", "--pipeline=" + stored, "--data=" + data, "--out=" + out);
    List<String> lines = Files.readAllLines(out);
    int prediction = List.of(lines.get(0).split(",", -1)).indexOf("prediction");
    assertThat(lines.subList(1, lines.size()))
        .extracting(line -> Double.parseDouble(line.split(",", -1)[prediction]))
        .containsExactly(7.0, 3.0);
  }

  private static void run(String... arguments) {
    Flags.execute(
            ArrayUtils.addAll(
                arguments,
                "--master=local[2]",
                "--conf=spark.gradring.backend=host",
                "--conf=spark.ui.enabled=false"))
        .output();
  }
}
