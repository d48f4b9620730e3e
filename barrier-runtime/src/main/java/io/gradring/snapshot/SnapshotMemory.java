package io.gradring.snapshot;

import io.gradring.bridge.MemoryFile;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Memory outside the heap. A rank of an ended attempt may still be reading when the next attempt
 * frees it, so every access checks for that.
 */
public final class SnapshotMemory implements AutoCloseable {
  private final long address;
  private final long capacity;
  private final @Nullable Path path;
  private @Nullable Runnable free;

  private SnapshotMemory(long address, long capacity, @Nullable Path path, Runnable free) {
    this.address = address;
    this.capacity = capacity;
    this.path = path;
    this.free = free;
  }

  /** Makes memory of at least so many bytes. */
  public interface Allocator {
    SnapshotMemory allocate(long bytes) throws IOException;
  }

  public static SnapshotMemory ofThisProcess(long bytes) {
    NativeBuffer buffer = new NativeBuffer(bytes);
    return new SnapshotMemory(buffer.address(), bytes, null, buffer::close);
  }

  /** Another process can map it, through its {@link #path}. */
  public static SnapshotMemory mappable(long bytes) throws IOException {
    MemoryFile file = MemoryFile.create();
    try {
      file.reserve(0, bytes);
      long address = file.map(0, bytes);
      Runnable free =
          () -> {
            MemoryFile.unmap(address, bytes);
            file.close();
          };
      return new SnapshotMemory(address, bytes, file.path(), free);
    } catch (IOException e) {
      file.close();
      throw e;
    }
  }

  public long capacity() {
    return capacity;
  }

  public Path path() {
    return Objects.requireNonNull(path);
  }

  public synchronized void read(long offset, byte[] bytes) {
    RawMemory.copy(null, at(offset, bytes), bytes, RawMemory.firstElement(bytes), bytes.length);
  }

  public synchronized void write(long offset, byte[] bytes) {
    RawMemory.copy(bytes, RawMemory.firstElement(bytes), null, at(offset, bytes), bytes.length);
  }

  @Override
  public synchronized void close() {
    if (free != null) {
      free.run();
      free = null;
    }
  }

  private long at(long offset, byte[] bytes) {
    if (free == null) {
      throw new IllegalStateException("Cannot use a snapshot: its attempt has ended");
    }
    return address + Objects.checkFromIndexSize(offset, bytes.length, capacity);
  }
}
