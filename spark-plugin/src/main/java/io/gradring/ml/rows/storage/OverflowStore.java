package io.gradring.ml.rows.storage;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the chunks that the backend has no room for: in Spark's storage memory, and past that in a
 * file. They stream from there into two buffers in turn, so a GPU works on one while the next
 * arrives.
 */
public final class OverflowStore implements AutoCloseable {
  private static final int WRITE_BYTES = 1 << 20;

  /** Without {@code pages}, the bytes are at {@code start} in the file. */
  private record Entry(long bytes, @Nullable HeapPages pages, long start) {}

  private final @Nullable StorageMemory storage;
  private final List<ScratchTensor> buffers;
  private final List<Entry> entries = new ArrayList<>();
  private final byte[] writeBuffer = new byte[WRITE_BYTES];
  private @Nullable SpillFile file;
  private long fileLength;
  private int nextBuffer;

  public OverflowStore(InternalCommunicator communicator, RowBudget budget) {
    storage = budget.usesStorageMemory() ? new StorageMemory(communicator.processSize()) : null;
    buffers = List.of(communicator.newScratch(), communicator.newScratch());
  }

  /** Adds the bytes that {@code fill} writes to a tensor, and returns the entry's index. */
  public int add(long bytes, Consumer<DeviceTensor> fill) {
    // Both grow now, so that no pass allocates.
    buffers.get(1).of(DataType.UINT8, bytes);
    DeviceTensor tensor = buffers.get(0).of(DataType.UINT8, bytes);
    fill.accept(tensor);
    Entry entry = new Entry(bytes, allocatePages(bytes), fileLength);
    fileLength += entry.pages() == null ? bytes : 0;
    write(entry, tensor);
    entries.add(entry);
    return entries.size() - 1;
  }

  /** The tensor is for the work queued until the next call. */
  public DeviceTensor read(int index) {
    Entry entry = entries.get(index);
    DeviceTensor tensor = buffers.get(nextBuffer).of(DataType.UINT8, entry.bytes());
    nextBuffer = 1 - nextBuffer;
    tensor.streamIn(entry.pages() != null ? entry.pages().reader() : file().reader(entry.start()));
    return tensor;
  }

  public void update(int index, Consumer<DeviceTensor> change) {
    DeviceTensor tensor = read(index);
    change.accept(tensor);
    write(entries.get(index), tensor);
  }

  /**
   * Moves entries from the file to the memory that reading the input no longer needs.
   *
   * @param modelBytes what the JVM's ranks need of the heap for their model
   */
  public void afterLoading(long modelBytes) {
    if (storage == null) {
      return;
    }
    storage.afterLoading(modelBytes);
    entries.replaceAll(
        entry -> {
          HeapPages pages = entry.pages() == null ? allocatePages(entry.bytes()) : null;
          if (pages == null) {
            return entry;
          }
          pages.copyFrom(file().reader(entry.start()));
          return new Entry(entry.bytes(), pages, 0);
        });
  }

  /** The bytes that every pass reads from the file. */
  public long spilledBytes() {
    return entries.stream().filter(entry -> entry.pages() == null).mapToLong(Entry::bytes).sum();
  }

  @Override
  public void close() throws IOException {
    entries.clear();
    try (SpillFile closed = file;
        StorageMemory released = storage) {
      buffers.forEach(ScratchTensor::close);
    }
  }

  private @Nullable HeapPages allocatePages(long bytes) {
    return storage != null && storage.acquire(bytes) ? new HeapPages(bytes) : null;
  }

  private void write(Entry entry, DeviceTensor tensor) {
    if (entry.pages() != null) {
      entry.pages().copyFrom(tensor);
      return;
    }
    Consumer<ByteBuffer> writer = file().writer(entry.start());
    for (long done = 0; done < entry.bytes(); done += WRITE_BYTES) {
      long left = entry.bytes() - done;
      byte[] piece = left >= WRITE_BYTES ? writeBuffer : new byte[(int) left];
      tensor.readBytes(done, piece);
      writer.accept(ByteBuffer.wrap(piece));
    }
  }

  private SpillFile file() {
    if (file == null) {
      file =
          new SpillFile(
              "the rows that do not fit in memory",
              "Use more workers, raise spark.gradring.dataMemory, or give spark.local.dir more"
                  + " room");
    }
    return file;
  }
}
