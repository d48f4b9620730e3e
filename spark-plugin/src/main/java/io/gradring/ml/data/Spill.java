package io.gradring.ml.data;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.gradring.Tensor;
import io.gradring.core.Internals;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.IOUtils;
import org.apache.spark.SparkEnv;

/**
 * A file in Spark's local folder for the rows that do not fit. The system keeps what it can of it
 * in memory, so rows that only a GPU has no room for stream from there.
 */
final class Spill implements AutoCloseable {
  private static final int STEP = 1 << 20;

  private final Path folder =
      SparkEnv.get().blockManager().diskBlockManager().localDirs()[0].toPath();
  private final byte[] buffer = new byte[STEP];
  private final FileChannel file;
  private long length;

  Spill() {
    try {
      file =
          FileChannel.open(
              Files.createTempFile(folder, "gradring", ".rows"), READ, WRITE, DELETE_ON_CLOSE);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  /** Returns where the bytes begin. */
  long append(Tensor bytes) {
    long start = length;
    try {
      for (long done = 0; done < bytes.count(); done += STEP) {
        byte[] piece = piece(bytes.count() - done);
        Internals.readBytes(bytes, done, piece);
        for (ByteBuffer rest = ByteBuffer.wrap(piece); rest.hasRemaining(); ) {
          length += file.write(rest, length);
        }
      }
      return start;
    } catch (IOException e) {
      throw failure(e);
    }
  }

  void read(long start, Tensor bytes) {
    try {
      file.position(start);
      for (long done = 0; done < bytes.count(); done += STEP) {
        byte[] piece = piece(bytes.count() - done);
        IOUtils.readFully(file, ByteBuffer.wrap(piece));
        Internals.writeBytes(bytes, done, piece);
      }
    } catch (IOException e) {
      throw failure(e);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private byte[] piece(long remaining) {
    return remaining >= STEP ? buffer : new byte[(int) remaining];
  }

  private UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException(
        "Cannot keep the rows that do not fit in memory in "
            + folder
            + " ("
            + cause
            + "). Use more workers, raise spark.gradring.dataMemory, or give spark.local.dir more"
            + " room",
        cause);
  }
}
