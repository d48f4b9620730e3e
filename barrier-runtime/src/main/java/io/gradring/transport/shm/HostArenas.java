package io.gradring.transport.shm;

import io.gradring.bridge.BridgeException;
import java.io.IOException;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A rank's own shared memory, and its views of that of its host's other ranks. It owns them all.
 */
public final class HostArenas implements AutoCloseable {
  private final @Nullable PeerArena[] peers;
  private @Nullable SharedArena own;

  public HostArenas(int ranks) {
    peers = new PeerArena[ranks];
  }

  /** Throws a {@link BridgeException} if there is no native bridge. */
  public void createOwn() throws IOException {
    own = new SharedArena();
  }

  /** Fails where the peer is in another container, or belongs to another user. */
  public void openPeer(int peer, long process, int descriptor, long token) throws IOException {
    peers[peer] = new PeerArena(process, descriptor, token);
  }

  public Optional<SharedArena> findOwn() {
    return Optional.ofNullable(own);
  }

  public boolean isSharedWith(int peer) {
    return peers[peer] != null;
  }

  /** What this rank sends through. */
  public SharedRingBuffer outbound() {
    return own().ringBuffer();
  }

  public SharedRingBuffer inboundFrom(int peer) {
    return of(peer).ringBuffer();
  }

  @Override
  public void close() {
    for (int peer = 0; peer < peers.length; peer++) {
      PeerArena view = peers[peer];
      peers[peer] = null;
      if (view != null) {
        view.close();
      }
    }
    findOwn().ifPresent(SharedArena::close);
    own = null;
  }

  SharedArena own() {
    return Objects.requireNonNull(own);
  }

  PeerArena of(int peer) {
    return Objects.requireNonNull(peers[peer]);
  }
}
