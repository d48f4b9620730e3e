package io.gradring.bridge;

import java.io.IOException;
import java.nio.file.Path;

/**
 * A file in memory that other processes of this user can map. It has no name, so it takes no room
 * in /dev/shm and ends with the last process that holds it, however that process ends.
 */
public final class MemoryFile implements AutoCloseable {
  private final int descriptor;

  private MemoryFile(long descriptor) {
    this.descriptor = (int) descriptor;
  }

  public static MemoryFile create() throws IOException {
    NativeLibrary.require();
    return new MemoryFile(Posix.checked("memfd_create", Posix.createMemoryFile()));
  }

  /** Opens the file that {@code process} holds as {@code descriptor}. */
  public static MemoryFile open(long process, int descriptor) throws IOException {
    NativeLibrary.require();
    String path = Posix.pathOf(process, descriptor).toString();
    return new MemoryFile(Posix.checked("open " + path, Posix.open(Posix.text(path))));
  }

  public int descriptor() {
    return descriptor;
  }

  /** Where other processes open it. */
  public Path path() {
    return Posix.pathOf(ProcessHandle.current().pid(), descriptor);
  }

  /** Reads without mapping, which is safe whatever the file turns out to be. */
  public long readFirstWord() throws IOException {
    try (NativeBuffer word = new NativeBuffer(Long.BYTES)) {
      Posix.checked("pread", Posix.read(descriptor, 0, word.address(), Long.BYTES));
      return RawMemory.getLong(word.address());
    }
  }

  /** Backs a range with zeroed pages now. A page that cannot be had later would be a SIGBUS. */
  public void reserve(long offset, long bytes) throws IOException {
    Posix.checked("fallocate", Posix.reserve(descriptor, offset, bytes));
  }

  /** Frees a range's pages. Processes that still map it read zeros. */
  public void discard(long offset, long bytes) {
    Posix.discard(descriptor, offset, bytes);
  }

  public long map(long offset, long bytes) throws IOException {
    return Posix.checked("mmap", Posix.map(descriptor, offset, bytes));
  }

  public static void unmap(long address, long bytes) {
    Posix.unmap(address, bytes);
  }

  @Override
  public void close() {
    Posix.close(descriptor);
  }
}
