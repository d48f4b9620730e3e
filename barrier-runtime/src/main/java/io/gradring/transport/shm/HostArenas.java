package io.gradring.transport.shm;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.MemoryFile;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The shared memory of a host's ranks, as one JVM has it mapped: once, however many of them it
 * holds. It owns the files and the mappings.
 */
public final class HostArenas implements AutoCloseable {
  private final long token;

  /** Each rank's view. Entries are made before a round of the rendezvous, and read after it. */
  private final @Nullable ArenaView[] views;

  private final Map<Long, MemoryFile> peerFiles = new HashMap<>();
  private @Nullable SharedFile file;

  public HostArenas(int ranks, long token) {
    this.views = new ArenaView[ranks];
    this.token = token;
  }

  /**
   * Makes the arena of a rank of this JVM. Without the bridge it throws {@link BridgeException}.
   */
  public SharedArena create(int rank) throws IOException {
    SharedArena arena = new SharedArena(file());
    synchronized (this) {
      views[rank] = arena;
    }
    return arena;
  }

  /** The descriptor by which other processes open this JVM's arenas, or -1. */
  public synchronized int descriptor() {
    return file == null ? -1 : file.descriptor();
  }

  /** Fails where the peer is in another container, or belongs to another user. */
  public synchronized void openPeer(
      int rank, long process, int descriptor, long peerToken, long offset) throws IOException {
    MemoryFile opened = peerFiles.get(peerToken);
    if (opened == null) {
      opened = open(process, descriptor, peerToken);
      peerFiles.put(peerToken, opened);
    }
    views[rank] = new PeerArena(opened, offset);
  }

  /** The arena of a rank of this JVM, if it shares memory. */
  public Optional<SharedArena> findLocal(int rank) {
    return views[rank] instanceof SharedArena arena ? Optional.of(arena) : Optional.empty();
  }

  public boolean has(int rank) {
    return views[rank] != null;
  }

  /** What the rank sends through. */
  public SharedRingBuffer ringBuffer(int rank) {
    return of(rank).ringBuffer();
  }

  @Override
  public synchronized void close() {
    Arrays.stream(views).filter(Objects::nonNull).forEach(ArenaView::release);
    Arrays.fill(views, null);
    peerFiles.values().forEach(MemoryFile::close);
    peerFiles.clear();
    if (file != null) {
      file.close();
      file = null;
    }
  }

  ArenaView of(int rank) {
    return Objects.requireNonNull(views[rank]);
  }

  private synchronized SharedFile file() throws IOException {
    if (file == null) {
      file = new SharedFile(token);
    }
    return file;
  }

  private static MemoryFile open(long process, int descriptor, long token) throws IOException {
    MemoryFile opened = MemoryFile.open(process, descriptor);
    try {
      if (opened.readFirstWord() != token) {
        throw new IOException("process " + process + " is not the peer");
      }
      return opened;
    } catch (IOException e) {
      opened.close();
      throw e;
    }
  }
}
