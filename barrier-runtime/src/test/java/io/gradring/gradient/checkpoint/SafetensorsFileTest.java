package io.gradring.gradient.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.zip.CRC32C;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On the raw file system, so that Hadoop's own checksums catch nothing first. */
@Tag("small-heap")
class SafetensorsFileTest {
  @TempDir java.nio.file.Path folder;

  @Test
  void refusesEveryTruncationAndEveryDamagedByte() throws IOException {
    FileSystem files = FileSystem.getLocal(new Configuration()).getRaw();
    Path path = new Path(folder.toUri().toString(), "file");
    byte[] header = SafetensorsFile.header(Map.of("name", "värde"), List.of());
    try (ChecksummedOutput out = new ChecksummedOutput(files, path)) {
      out.write(header, 0, header.length);
      out.commit();
    }
    assertThat(SafetensorsFile.open(files, path).metadata()).isEqualTo(Map.of("name", "värde"));

    byte[] whole = Files.readAllBytes(folder.resolve("file"));
    Random random = new Random(1);
    for (int at = 0; at < whole.length; at++) {
      byte[] damaged = whole.clone();
      damaged[at] ^= (byte) (1 + random.nextInt(255));
      for (byte[] bytes :
          new byte[][] {
            damaged,
            Arrays.copyOf(whole, at),
            Arrays.copyOf(whole, whole.length + 1 + at),
            hugeHeader(random)
          }) {
        Files.write(folder.resolve("file"), bytes);
        assertThatThrownBy(() -> SafetensorsFile.open(files, path))
            .isInstanceOf(SafetensorsFile.Damaged.class)
            .hasMessageContaining(path + " is damaged");
      }
    }
  }

  /** With a right checksum. */
  private static byte[] hugeHeader(Random random) {
    ByteBuffer file =
        ByteBuffer.allocate(24)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(random.nextLong() | 1L << 28)
            .putLong(0);
    CRC32C checksum = new CRC32C();
    checksum.update(file.array(), 0, 16);
    return file.putLong(checksum.getValue()).array();
  }
}
