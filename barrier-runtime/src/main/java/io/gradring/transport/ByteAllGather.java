package io.gradring.transport;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.codec.ObjectCodec;
import io.gradring.failure.RankFailure;
import java.util.Arrays;
import java.util.List;

/** Passes every rank's bytes, whose lengths may differ, once round the ring. */
final class ByteAllGather {
  private ByteAllGather() {}

  static List<byte[]> run(PeerStreams peers, byte[] mine) {
    int size = peers.size();
    byte[][] all = new byte[size][];
    all[peers.rank()] = mine;
    for (int step = 0; step < size - 1; step++) {
      int newest = Math.floorMod(peers.rank() - step, size);
      all[Math.floorMod(newest - 1, size)] = pass(peers, all[newest]);
    }
    return Arrays.asList(all);
  }

  private static byte[] pass(PeerStreams peers, byte[] outgoing) {
    int next = (peers.rank() + 1) % peers.size();
    int previous = Math.floorMod(peers.rank() - 1, peers.size());
    try (NativeBuffer out = new NativeBuffer(2L * Long.BYTES + outgoing.length)) {
      long lengths = out.address();
      long payload = lengths + 2 * Long.BYTES;
      RawMemory.putLong(lengths, outgoing.length);
      RawMemory.copy(outgoing, RawMemory.firstElement(outgoing), null, payload, outgoing.length);
      peers.exchange(next, lengths, Long.BYTES, previous, lengths + Long.BYTES, Long.BYTES);
      long length = RawMemory.getLong(lengths + Long.BYTES);
      if (length < 0 || length > ObjectCodec.MAX_BYTES) {
        throw RankFailure.primary(
            "a peer sent a damaged length, "
                + length
                + ". Check the network and the hosts' memory");
      }
      // The heap is asked only for bytes that have really come.
      try (NativeBuffer in = new NativeBuffer(length)) {
        peers.exchange(next, payload, outgoing.length, previous, in.address(), length);
        byte[] incoming = new byte[(int) length];
        RawMemory.copy(null, in.address(), incoming, RawMemory.firstElement(incoming), length);
        return incoming;
      }
    }
  }
}
