package io.gradring.ml.rows.storage;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.gradring.GradringException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.apache.commons.io.IOUtils;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/**
 * A file in Spark's local folder, encrypted if Spark's own are. The system keeps what it can of it
 * in memory. It holds entries, each of which is written and read from its start, one at a time.
 */
public final class SpillFile implements Closeable {
  private final Path folder =
      SparkEnv.get().blockManager().diskBlockManager().localDirs()[0].toPath();
  private final @Nullable SpillCipher cipher = isEncrypted() ? new SpillCipher() : null;
  private final String contents;
  private final String remedy;
  private final FileChannel file;

  /** {@code contents} and {@code remedy} are for the message of a failure. */
  public SpillFile(String contents, String remedy) {
    this.contents = contents;
    this.remedy = remedy;
    try {
      file =
          FileChannel.open(
              Files.createTempFile(folder, "gradring", ".spill"), READ, WRITE, DELETE_ON_CLOSE);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  public static boolean isEncrypted() {
    return SparkEnv.get().serializerManager().encryptionEnabled();
  }

  /** Writes each buffer that it is given after the last, and may leave it changed. */
  public Consumer<ByteBuffer> writer(long start) {
    seek(start);
    return cipher == null ? this::writeFully : cipher.encrypting(start).andThen(this::writeFully);
  }

  /** Fills each buffer that it is given with the next bytes. */
  public Consumer<ByteBuffer> reader(long start) {
    seek(start);
    if (cipher == null) {
      return this::readFully;
    }
    Consumer<ByteBuffer> decrypt = cipher.decrypting(start);
    return piece -> {
      ByteBuffer filled = piece.slice();
      readFully(piece);
      decrypt.accept(filled);
    };
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private void seek(long start) {
    try {
      file.position(start);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private void writeFully(ByteBuffer piece) {
    try {
      while (piece.hasRemaining()) {
        file.write(piece);
      }
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private void readFully(ByteBuffer piece) {
    try {
      IOUtils.readFully(file, piece);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private GradringException failure(IOException cause) {
    return new GradringException(
        "Cannot keep " + contents + " in " + folder + " (" + cause + "). " + remedy, cause);
  }
}
