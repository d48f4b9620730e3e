package io.gradring.python.rows;

import io.gradring.GradringException;
import io.gradring.bridge.MemoryFile;
import io.gradring.ml.rows.storage.SpillFile;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Objects;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * A file of Arrow record batches that Python maps. Under Spark's encryption that file is in memory,
 * and gets only the batches that Python asks for, from an encrypted one.
 */
final class RowFile implements Closeable {
  private static final String REMEDY = "Use more workers, or give spark.local.dir more room";

  /** Where a batch lies. */
  record Place(long start, int size) {}

  private final Path path;
  private final FileChannel mapped;
  private final @Nullable MemoryFile memory;
  private final @Nullable SpillFile encrypted;
  private long end;

  private RowFile(Path path, @Nullable MemoryFile memory) throws IOException {
    this.path = path;
    this.memory = memory;
    this.mapped = FileChannel.open(path, StandardOpenOption.WRITE);
    this.encrypted = memory == null ? null : new SpillFile("the rows", REMEDY);
  }

  /** Writes to a file that Python has made. */
  static RowFile plain(Path path) throws IOException {
    return new RowFile(path, null);
  }

  /** It makes the file in memory, which not every build of Python can. */
  static RowFile encrypted() throws IOException {
    MemoryFile memory = MemoryFile.create();
    return new RowFile(memory.path(), memory);
  }

  Path path() {
    return path;
  }

  /** Encrypting may change the buffer. */
  Place append(ByteBuffer batch) {
    Place place = new Place(end, batch.remaining());
    if (encrypted == null) {
      writeMapped(end, batch);
    } else {
      encrypted.writer(end).accept(batch);
    }
    end += place.size;
    return place;
  }

  void decrypt(List<Place> batches) {
    ByteBuffer batch = ByteBuffer.allocate(batches.stream().mapToInt(Place::size).max().orElse(0));
    for (Place place : batches) {
      Objects.requireNonNull(encrypted).reader(place.start).accept(batch.clear().limit(place.size));
      writeMapped(place.start, batch.flip());
    }
  }

  @Override
  public void close() throws IOException {
    try (memory) {
      IOUtils.close(mapped, encrypted);
    }
  }

  private void writeMapped(long start, ByteBuffer batch) {
    try {
      for (long at = start; batch.hasRemaining(); ) {
        at += mapped.write(batch, at);
      }
    } catch (IOException e) {
      throw new GradringException(
          "Cannot keep the rows in Spark's local folder (" + e + "). " + REMEDY, e);
    }
  }
}
