package io.gradring.transport.agreement;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.codec.LineSplitter;
import io.gradring.signature.ExternalCall;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.Mesh;
import java.util.HashMap;
import java.util.Map;

/**
 * Carries external calls as lines of text, whose fields have tabs between them. A line of one field
 * is a mark: a number that a rank shows to all its peers, behind the calls that it has posted.
 */
final class ExternalCallLinks extends SignatureLinks<ExternalCall> implements AutoCloseable {
  private static final int PIECE_BYTES = 16 << 10;

  private static final class Peer {
    final LineSplitter incoming = new LineSplitter();
    final StringBuilder posted = new StringBuilder();
    byte[] leaving = {};
    int sent;
    long markShown;
    long markSeen;
  }

  private final Mesh mesh;
  private final Map<Integer, Peer> peers = new HashMap<>();
  private final NativeBuffer buffer = new NativeBuffer(PIECE_BYTES);
  private final byte[] piece = new byte[PIECE_BYTES];
  private long mark;

  ExternalCallLinks(Mesh mesh) {
    this.mesh = mesh;
  }

  long mark() {
    return mark;
  }

  void setMark(long mark) {
    this.mark = mark;
  }

  /** The last that {@link #receive} has found. */
  long markOf(int peer) {
    return peer(peer).markSeen;
  }

  @Override
  void receive(int peer) {
    Link link = mesh.checkLink(peer);
    for (int count; (count = (int) link.receive(buffer.address(), PIECE_BYTES)) > 0; ) {
      RawMemory.copy(null, buffer.address(), piece, RawMemory.firstElement(piece), count);
      peer(peer).incoming.split(piece, count, fields -> take(peer, fields));
    }
  }

  @Override
  void post(int peer, ExternalCall call) {
    mesh.checkLink(peer);
    StringBuilder line = peer(peer).posted;
    line.append(call.series()).append('\t').append(call.sequence()).append('\t');
    line.append(call.compared()).append('\t').append(call.description()).append('\n');
  }

  /** A peer that waits for this rank opens a link, and so gets the mark too. */
  @Override
  void flush() {
    for (Link link : mesh.checkLinks()) {
      Peer peer = peer(link.peer());
      if (peer.markShown != mark) {
        peer.markShown = mark;
        peer.posted.append(mark).append('\n');
      }
      send(link, peer);
    }
  }

  @Override
  public void close() {
    buffer.close();
  }

  private void take(int peer, String[] fields) {
    long first = Long.parseLong(fields[0]);
    if (fields.length == 1) {
      peer(peer).markSeen = first;
    } else {
      inbox(peer, first)
          .add(new ExternalCall(first, Long.parseLong(fields[1]), fields[2], fields[3]));
    }
  }

  private void send(Link link, Peer peer) {
    while (peer.sent < peer.leaving.length || !peer.posted.isEmpty()) {
      if (peer.sent == peer.leaving.length) {
        peer.leaving = peer.posted.toString().getBytes(UTF_8);
        peer.posted.setLength(0);
        peer.sent = 0;
      }
      int count = Math.min(peer.leaving.length - peer.sent, PIECE_BYTES);
      long from = RawMemory.firstElement(peer.leaving) + peer.sent;
      RawMemory.copy(peer.leaving, from, null, buffer.address(), count);
      int taken = (int) link.send(buffer.address(), count);
      if (taken == 0) {
        return;
      }
      peer.sent += taken;
    }
  }

  private Peer peer(int rank) {
    return peers.computeIfAbsent(rank, first -> new Peer());
  }
}
