package io.gradring.ml.data;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.apache.commons.io.IOUtils;
import org.apache.spark.SparkEnv;

/**
 * A file in Spark's local folder for the rows that do not fit. The system keeps what it can of it
 * in memory, so rows that only a GPU has no room for stream from there, into two buffers in turn:
 * the GPU works on one chunk while the next arrives.
 */
final class SpillFile implements AutoCloseable {
  private static final int STEP = 1 << 20;

  private final Path folder =
      SparkEnv.get().blockManager().diskBlockManager().localDirs()[0].toPath();
  private final byte[] buffer = new byte[STEP];
  private final FileChannel file;
  private final List<ScratchTensor> buffers;
  private int nextBuffer;
  private long length;

  SpillFile(InternalCommunicator communicator) {
    buffers = List.of(communicator.newScratch(), communicator.newScratch());
    try {
      file =
          FileChannel.open(
              Files.createTempFile(folder, "gradring", ".rows"), READ, WRITE, DELETE_ON_CLOSE);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  /** Adds the bytes that {@code fill} writes to a tensor, and returns where they begin. */
  long append(long count, Consumer<DeviceTensor> fill) {
    // Both grow now, so that no pass allocates.
    buffers.get(1).of(DataType.UINT8, count);
    DeviceTensor bytes = buffers.get(0).of(DataType.UINT8, count);
    fill.accept(bytes);
    long start = length;
    try {
      for (long done = 0; done < bytes.count(); done += STEP) {
        byte[] piece = piece(bytes.count() - done);
        bytes.readBytes(done, piece);
        for (ByteBuffer rest = ByteBuffer.wrap(piece); rest.hasRemaining(); ) {
          length += file.write(rest, length);
        }
      }
      return start;
    } catch (IOException e) {
      throw failure(e);
    }
  }

  /** The tensor is for the work queued until the next call. */
  DeviceTensor read(long start, long count) {
    DeviceTensor bytes = buffers.get(nextBuffer).of(DataType.UINT8, count);
    nextBuffer = 1 - nextBuffer;
    try {
      file.position(start);
    } catch (IOException e) {
      throw failure(e);
    }
    bytes.streamIn(this::readFully);
    return bytes;
  }

  @Override
  public void close() throws IOException {
    buffers.forEach(ScratchTensor::close);
    file.close();
  }

  private void readFully(ByteBuffer piece) {
    try {
      IOUtils.readFully(file, piece);
    } catch (IOException e) {
      throw failure(e);
    }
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
