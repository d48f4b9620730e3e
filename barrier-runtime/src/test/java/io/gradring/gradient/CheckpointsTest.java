package io.gradring.gradient;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.testing.ranks.ThreadRanks;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CheckpointsTest {
  @TempDir Path folder;

  /** Shared values are the step; a rank's own is 100 times the step plus its rank. */
  private record State(Checkpoints checkpoints, Tensor weights, Tensor own) {
    static State of(Communicator comm, Path folder, String layers, int count) {
      Tensor weights = comm.tensor(DataType.FLOAT32, count);
      Tensor own = comm.tensor(DataType.INT64, 1);
      return new State(
          Checkpoints.in(comm, folder.toString())
              .describe("layers", layers)
              .shared("weights", weights)
              .perRank("own", own),
          weights,
          own);
    }

    String restore() {
      String found =
          checkpoints
              .restore()
              .map(restored -> restored.step() + " of " + restored.workers())
              .orElse("none");
      float[] shared = new float[3];
      long[] mine = new long[1];
      weights.copyTo(shared);
      own.copyTo(mine);
      return found + " " + Arrays.toString(shared) + " " + mine[0];
    }
  }

  @Test
  void startsAfreshThenResumesFromTheNewestAndKeepsTwo() throws IOException {
    assertThat(restore(1)).containsExactly("none [0.0, 0.0, 0.0] 0");
    Files.writeString(folder.resolve("notes.txt"), "the user's own");
    save(2, 1, 2, 10);
    assertThat(restore(2))
        .containsExactly("10 of 2 [10.0, 0.5, -1.0] 1000", "10 of 2 [10.0, 0.5, -1.0] 1001");
    assertThat(checkpoints()).hasSize(2);
    assertThat(folder.resolve("notes.txt")).exists();
  }

  @Test
  void resumesWithAnotherNumberOfWorkers() {
    save(2, 4);
    assertThat(restore(1)).containsExactly("4 of 2 [4.0, 0.5, -1.0] 400");
    assertThat(restore(3).get(2)).isEqualTo("4 of 2 [4.0, 0.5, -1.0] 0");
  }

  @Test
  void passesOverWhatIsUnfinishedOrDamagedButNeverStartsAfreshForDamage() throws IOException {
    save(2, 1, 2);
    Files.createDirectory(folder.resolve("step-000000000009-0000abcd"));
    Files.write(checkpoints().get(1).resolve("rank-00001.safetensors"), new byte[100]);
    assertThat(restore(2))
        .containsExactly("1 of 2 [1.0, 0.5, -1.0] 100", "1 of 2 [1.0, 0.5, -1.0] 101");
    Files.write(checkpoints().get(0).resolve("shared.safetensors"), new byte[3]);
    assertThatThrownBy(() -> restore(2))
        .hasMessageContainingAll(
            "none is whole", "rank-00001.safetensors is damaged", "shared.safetensors is damaged");
  }

  @Test
  void namesEachDifferenceOfAnotherModel() {
    save(1, 1);
    assertThatThrownBy(
            () -> new ThreadRanks().run(2, comm -> State.of(comm, folder, "9,9", 4).restore()))
        .hasMessageContainingAll(
            "another model",
            "layers is 3,1 there but 9,9 here",
            "weights is F32[3] there but F32[4] here");
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .check(1, comm -> State.of(comm, folder, "9,9", 4).checkpoints().save(5)))
        .hasMessageContaining("before restore()");
    assertThatThrownBy(() -> new ThreadRanks().run(1, comm -> Checkpoints.in(comm, "relative")))
        .hasMessageContaining("must be absolute");
  }

  @Test
  void writesSafetensorsAndRefusesALaterVersion() throws IOException {
    save(1, 7);
    Path shared = checkpoints().get(0).resolve("shared.safetensors");
    ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(shared)).order(ByteOrder.LITTLE_ENDIAN);
    int data = 8 + (int) file.getLong();
    JsonNode header = new ObjectMapper().readTree(file.array(), 8, data - 8);
    assertThat(header.get("weights"))
        .hasToString("{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,12]}");
    assertThat(header.at("/__checksum__/data_offsets"))
        .hasToString("[12," + (file.capacity() - data) + "]");
    assertThat(file.getFloat(data)).isEqualTo(7);

    String versionKey = "gradring.version\":\"";
    file.put(
        new String(file.array(), StandardCharsets.ISO_8859_1).indexOf(versionKey)
            + versionKey.length(),
        (byte) '2');
    CRC32C checksum = new CRC32C();
    checksum.update(file.array(), 0, file.capacity() - 8);
    Files.write(shared, file.putLong(file.capacity() - 8, checksum.getValue()).array());
    Files.delete(shared.resolveSibling(".shared.safetensors.crc"));
    assertThatThrownBy(() -> restore(1)).hasMessageContainingAll("format version 2", "Upgrade");
  }

  /** These files were written by format version 1, and must open in every later release. */
  @Test
  void opensFormatVersionOne() throws IOException {
    FileUtils.copyDirectory(
        Path.of("../integration-tests/src/test/resources/checkpoint-version-1").toFile(),
        folder.toFile());
    assertThat(restore(2))
        .containsExactly("7 of 2 [7.0, 0.5, -1.0] 700", "7 of 2 [7.0, 0.5, -1.0] 701");
  }

  private List<String> restore(int workers) {
    return new ThreadRanks().run(workers, comm -> State.of(comm, folder, "3,1", 3).restore());
  }

  private void save(int workers, int... steps) {
    new ThreadRanks()
        .check(
            workers,
            comm -> {
              State state = State.of(comm, folder, "3,1", 3);
              state.restore();
              for (int step : steps) {
                state.weights().copyFrom(new float[] {step, 0.5f, -1});
                state.own().copyFrom(new long[] {100L * step + comm.rank()});
                state.checkpoints().save(step);
              }
            });
  }

  private List<Path> checkpoints() throws IOException {
    try (Stream<Path> children = Files.list(folder)) {
      return children.filter(Files::isDirectory).sorted().toList();
    }
  }
}
