package io.gradring.python.rows;

import io.gradring.GradringException;
import io.gradring.bridge.MemoryFile;
import io.gradring.ml.rows.storage.SpillFile;
import io.gradring.python.rank.RankService;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Iterator;
import java.util.Objects;
import java.util.stream.LongStream;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * The JVM's side of {@code _rows/storage.py}. It writes the rank's batches to a file that Python
 * maps. Under Spark's encryption that file is in memory, and gets only the batches that Python asks
 * for, from an encrypted one.
 *
 * <p>A request is a command's byte and its arguments. Numbers are big-endian longs.
 */
public final class RowService implements RankService {
  private static final String REMEDY = "Use more workers, or give spark.local.dir more room";

  /** In the order of Python's {@code _Command}. */
  private enum Command {
    /** Takes the file's path. Gives dataMemory, the sum of the rows' hashes, each batch's size. */
    LOAD,
    /** Takes the start and the size of each batch to decrypt. */
    FETCH,
    /** Takes the start of a batch from another rank, and the batch. */
    APPEND,
    /** Gives the path of a new file in memory, which not every build of Python can make. */
    CREATE_MEMORY
  }

  private final Iterator<byte[]> batches;
  private final long dataMemory;
  private @Nullable FileChannel mapped;
  private @Nullable MemoryFile memory;
  private @Nullable SpillFile encrypted;

  public RowService(Iterator<byte[]> batches, long dataMemory) {
    this.batches = batches;
    this.dataMemory = dataMemory;
  }

  @Override
  public byte[] serve(byte[] request) throws IOException {
    ByteBuffer arguments = ByteBuffer.wrap(request);
    Command command = Command.values()[arguments.get()];
    if (command == Command.LOAD) {
      return load(Path.of(StandardCharsets.UTF_8.decode(arguments).toString()));
    } else if (command == Command.CREATE_MEMORY) {
      memory = MemoryFile.create();
      String path = "/proc/" + ProcessHandle.current().pid() + "/fd/" + memory.descriptor();
      return path.getBytes(StandardCharsets.UTF_8);
    } else if (command == Command.APPEND) {
      store(arguments.getLong(), arguments);
    } else {
      fetch(arguments);
    }
    return new byte[0];
  }

  @Override
  public void close() throws IOException {
    try (MemoryFile closed = memory) {
      IOUtils.close(mapped, encrypted);
    }
  }

  private byte[] load(Path path) throws IOException {
    mapped = FileChannel.open(path, StandardOpenOption.WRITE);
    encrypted = SpillFile.isEncrypted() ? new SpillFile("the rows", REMEDY) : null;
    LongStream.Builder sizes = LongStream.builder();
    long hashes = 0;
    for (long end = 0; batches.hasNext(); ) {
      byte[] batch = batches.next();
      int size = batch.length - RecordBatchWriter.HASH_BYTES;
      hashes += ByteBuffer.wrap(batch).getLong(size);
      // Encrypting changes the array, which Spark may have cached.
      store(end, ByteBuffer.wrap(encrypted == null ? batch : batch.clone(), 0, size));
      sizes.add(size);
      end += size;
    }
    long[] numbers = LongStream.concat(LongStream.of(dataMemory, hashes), sizes.build()).toArray();
    ByteBuffer reply = ByteBuffer.allocate(numbers.length * Long.BYTES);
    reply.asLongBuffer().put(numbers);
    return reply.array();
  }

  private void store(long start, ByteBuffer batch) {
    if (encrypted == null) {
      writeMapped(start, batch);
    } else {
      encrypted.writer(start).accept(batch);
    }
  }

  private void fetch(ByteBuffer places) {
    ByteBuffer batch = ByteBuffer.allocate(0);
    while (places.hasRemaining()) {
      long start = places.getLong();
      int size = Math.toIntExact(places.getLong());
      batch = size > batch.capacity() ? ByteBuffer.allocate(size) : batch.clear().limit(size);
      Objects.requireNonNull(encrypted).reader(start).accept(batch);
      writeMapped(start, batch.flip());
    }
  }

  private void writeMapped(long start, ByteBuffer batch) {
    try {
      for (long at = start; batch.hasRemaining(); ) {
        at += Objects.requireNonNull(mapped).write(batch, at);
      }
    } catch (IOException e) {
      throw new GradringException(
          "Cannot keep the rows in Spark's local folder (" + e + "). " + REMEDY, e);
    }
  }
}
