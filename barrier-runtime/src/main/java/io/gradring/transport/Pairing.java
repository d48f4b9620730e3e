package io.gradring.transport;

import io.gradring.core.Call;
import io.gradring.core.Collective;
import io.gradring.core.RankFailure;
import io.gradring.core.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * A send, a receive, or both at once. Each end announces its half, and data moves only after the
 * other end's has been checked.
 *
 * <p>A half's sequence is twice the collectives that the two ranks have shared, which tells a rank
 * in a collective whether the peer is ahead or astray. A rank that does both with one peer adds
 * one, and the peer must do both too: NCCL cannot connect the two directions in one call at one end
 * and in two at the other.
 */
final class Pairing implements Waiter.Subject {
  private static final class Half {
    @Nullable Call call;
    int peer;
    long address;
    long remaining;
    boolean matched;

    void set(@Nullable Call half, int worldPeer, long start) {
      call = half;
      peer = worldPeer;
      address = start;
      remaining = half == null ? 0 : half.bytes();
      matched = half == null;
    }

    boolean advance(long moved) {
      address += moved;
      remaining -= moved;
      return moved > 0;
    }
  }

  private final Mesh mesh;
  private final Half out = new Half();
  private final Half in = new Half();
  private final Call theirs = new Call();

  Pairing(Mesh mesh) {
    this.mesh = mesh;
  }

  static long sequence(Mesh mesh, int peer) {
    return 2 * mesh.callsSharedWith(peer);
  }

  /** Numbers the halves, and queues their signatures. */
  static void announce(
      Mesh mesh, @Nullable Call sending, int to, @Nullable Call receiving, int from) {
    int both = to == from ? 1 : 0;
    // The receive goes first, so that the data follows the send directly.
    if (receiving != null) {
      mesh.link(from, 0).announce(receiving.at(receiving.group(), sequence(mesh, from) + both));
    }
    if (sending != null) {
      mesh.link(to, 0).announce(sending.at(sending.group(), sequence(mesh, to) + both));
    }
  }

  /**
   * Takes the peer's next signature into {@code theirs}, and returns whether there was one. It
   * fails unless that is the counterpart of {@code mine}.
   */
  static boolean match(Link link, int peer, Call mine, Call theirs) {
    if (!link.peek(theirs)) {
      return false;
    }
    link.skipSignature();
    if (theirs.isBetweenTwo() && theirs.sequence() % 2 != mine.sequence() % 2) {
      throw RankFailure.own(
          mine.mismatch(peer, theirs).getMessage()
              + ". A sendReceive with one peer needs a sendReceive on that peer");
    }
    Collective counterpart =
        mine.collective() == Collective.RECEIVE ? Collective.SEND : Collective.RECEIVE;
    if (theirs.collective() != counterpart
        || theirs.group() != mine.group()
        || theirs.type() != mine.type()
        || theirs.count() != mine.count()) {
      throw mine.mismatch(peer, theirs);
    }
    if (theirs.sequence() != mine.sequence()) {
      throw RankFailure.own(
          mine.mismatch(peer, theirs).getMessage()
              + ". Of the collectives that they share, this rank has begun "
              + mine.sequence() / 2
              + " and rank "
              + peer
              + " has begun "
              + theirs.sequence() / 2);
    }
    return true;
  }

  /** Peers are world ranks, and -1 for an absent half. */
  @SuppressWarnings("ShortCircuitBoolean") // Both halves must move in every pass.
  void run(
      @Nullable Call sending, int to, long send, @Nullable Call receiving, int from, long receive) {

    out.set(sending, to, send);
    in.set(receiving, from, receive);
    announce(mesh, sending, to, receiving, from);
    mesh.waiter.reset();
    while (!(isSent() & isReceived())) {
      boolean matched = match(out) | ((out.matched || to != from) && match(in));
      if (sendSome() | receiveSome() | matched) {
        mesh.waiter.reset();
      } else {
        mesh.waiter.pause(this);
      }
    }
  }

  @Override
  public String operation() {
    return String.valueOf(unfinished().call);
  }

  @Override
  public boolean isForLatecomer() {
    return !unfinished().matched;
  }

  @Override
  public String waitingFor() {
    return mesh.name(unfinished().peer);
  }

  @Override
  public void inspect() {
    mesh.link(unfinished().peer, 0).readAhead();
  }

  private Half unfinished() {
    return isReceived() ? out : in;
  }

  private boolean isSent() {
    return out.call == null
        || (mesh.link(out.peer, 0).flush()
            && out.matched
            && out.remaining == 0
            && (!mesh.sharesMemoryWith(out.peer) || mesh.ownArena().pipe().isEmpty()));
  }

  private boolean isReceived() {
    return in.call == null || (mesh.link(in.peer, 0).flush() && in.matched && in.remaining == 0);
  }

  /** Takes the next signature from the half's peer, and returns whether there was one. */
  private boolean match(Half half) {
    Call mine = half.call;
    if (half.matched || mine == null) {
      return false;
    }
    half.matched = match(mesh.link(half.peer, 0), half.peer, mine, theirs);
    return half.matched;
  }

  private boolean sendSome() {
    if (!out.matched || out.remaining == 0) {
      return false;
    }
    return out.advance(
        mesh.sharesMemoryWith(out.peer)
            ? mesh.ownArena().pipe().write(out.address, out.remaining)
            : mesh.link(out.peer, 0).send(out.address, out.remaining));
  }

  private boolean receiveSome() {
    if (!in.matched || in.remaining == 0) {
      return false;
    }
    return in.advance(
        mesh.sharesMemoryWith(in.peer)
            ? mesh.arenaOf(in.peer).pipe().read(in.address, in.remaining)
            : mesh.link(in.peer, 0).receive(in.address, in.remaining));
  }
}
