package io.gradring.transport.collective;

import java.util.Arrays;

/**
 * One step of an algorithm: sends and receives that go on at once. Name them, each peer's together,
 * and then run it. Peers and blocks are numbered round a ring, so any integer names one.
 */
public final class Exchange {
  /** This many bytes wait in a socket's buffer without holding up their sender. */
  private static final long BUFFERED_BYTES = 32 << 10;

  private final PeerStreams peers;
  private final Transfers sends = new Transfers();
  private final Transfers receives = new Transfers();

  public Exchange(PeerStreams peers) {
    this.peers = peers;
  }

  public int rank() {
    return peers.rank();
  }

  public int size() {
    return peers.size();
  }

  public int wrap(int rank) {
    return Math.floorMod(rank, peers.size());
  }

  public void send(int peer, long address, long bytes) {
    sends.add(wrap(peer), address, bytes);
  }

  public void receive(int peer, long address, long bytes) {
    receives.add(wrap(peer), address, bytes);
  }

  public void sendBlocks(int peer, long whole, Division blocks, int first, int count) {
    for (int block = first; block < first + count; block++) {
      send(peer, whole + blocks.start(wrap(block)), blocks.bytes(wrap(block)));
    }
  }

  public void receiveBlocks(int peer, long whole, Division blocks, int first, int count) {
    for (int block = first; block < first + count; block++) {
      receive(peer, whole + blocks.start(wrap(block)), blocks.bytes(wrap(block)));
    }
  }

  /** Returns once all are done. */
  public void run() {
    while (!sends.isDone() || !receives.isDone()) {
      long moved = sendSome() + receiveSome();
      peers.pace(moved > 0, receives.isDone() ? sends.awaitedPeer() : receives.awaitedPeer());
    }
    sends.clear();
    receives.clear();
  }

  private long sendSome() {
    long moved = 0;
    for (int i = sends.firstOpen; i < sends.count; i++) {
      if (sends.isReady(i)) {
        moved += sends.advance(i, peers.send(sends.peers[i], 0, sends.addresses[i], sends.left[i]));
      }
    }
    return moved;
  }

  private long receiveSome() {
    long moved = 0;
    boolean stalled = false;
    for (int i = receives.firstOpen; i < receives.count; i++) {
      // Each poll is a system call, so short messages are awaited one by one.
      if (receives.isReady(i) && (!stalled || receives.left[i] > BUFFERED_BYTES)) {
        moved +=
            receives.advance(
                i, peers.receive(receives.peers[i], 0, receives.addresses[i], receives.left[i]));
        stalled |= receives.left[i] > 0;
      }
    }
    return moved;
  }

  /** The ranges of one direction, in the order in which they travel. */
  private static final class Transfers {
    int[] peers = new int[1];
    long[] addresses = new long[1];
    long[] left = new long[1];
    int count;
    int firstOpen;

    void add(int peer, long address, long bytes) {
      if (bytes == 0) {
        return;
      }
      int last = count - 1;
      if (count > 0 && peers[last] == peer && addresses[last] + left[last] == address) {
        left[last] += bytes;
        return;
      }
      if (count == peers.length) {
        peers = Arrays.copyOf(peers, 2 * count);
        addresses = Arrays.copyOf(addresses, 2 * count);
        left = Arrays.copyOf(left, 2 * count);
      }
      peers[count] = peer;
      addresses[count] = address;
      left[count++] = bytes;
    }

    boolean isReady(int i) {
      return left[i] > 0 && (i == 0 || peers[i - 1] != peers[i] || left[i - 1] == 0);
    }

    long advance(int i, long moved) {
      addresses[i] += moved;
      left[i] -= moved;
      while (firstOpen < count && left[firstOpen] == 0) {
        firstOpen++;
      }
      return moved;
    }

    boolean isDone() {
      return firstOpen == count;
    }

    int awaitedPeer() {
      return peers[isDone() ? 0 : firstOpen];
    }

    void clear() {
      count = 0;
      firstOpen = 0;
    }
  }
}
