package io.gradring.transport;

import io.gradring.bridge.NativeBuffer;
import io.gradring.core.Call;
import io.gradring.core.Waiter;
import org.jspecify.annotations.Nullable;

/**
 * Lets two ranks agree on when to start a transfer that something else carries, and that holds both
 * until it ends.
 *
 * <p>Each end announces its half, as in {@link Pairing}. Later it sends one byte to say that it is
 * ready: it will wait for nothing else before it starts. A rank with two peers can say that to only
 * one at a time. So it does so only to a peer that is ready already, or that has arrived and comes
 * later in a fixed order, or that is the last one left. Such waits cannot form a cycle.
 */
public final class TransferHandshake implements Waiter.Subject {
  /** Some of a call's halves. */
  public enum Halves {
    SEND,
    RECEIVE,
    BOTH;

    public boolean sends() {
      return this != RECEIVE;
    }

    public boolean receives() {
      return this != SEND;
    }
  }

  private static final class Half {
    @Nullable Call call;
    int peer;
    boolean matched;
    boolean toldReady;
    boolean heardReady;

    void set(@Nullable Call half, int[] members) {
      call = half;
      peer = half == null ? -1 : members[half.root()];
      matched = half == null;
      toldReady = matched;
      heardReady = matched;
    }

    boolean isDone() {
      return matched && toldReady && heardReady;
    }
  }

  private final Mesh mesh;
  private final int[] members;
  private final long token;
  private final Runnable inspection;
  private final Half out = new Half();
  private final Half in = new Half();
  private final Call theirs = new Call();
  private Half awaited = in;

  TransferHandshake(Mesh mesh, int[] members, NativeBuffer token, Runnable inspection) {
    this.mesh = mesh;
    this.members = members;
    this.token = token.address();
    this.inspection = inspection;
  }

  /** Queues the signatures, which leave with the next wait. */
  public void begin(@Nullable Call sending, @Nullable Call receiving) {
    out.set(sending, members);
    in.set(receiving, members);
    Pairing.announce(mesh, sending, out.peer, receiving, in.peer);
    if (hasOnePeerForBoth()) {
      // One byte each way serves both halves, and follows both signatures.
      out.toldReady = true;
      out.heardReady = true;
    }
  }

  public boolean isDone() {
    return out.isDone() && in.isDone();
  }

  /** Waits until a peer has arrived with a matching call, and this rank may commit to it. */
  public Halves next() {
    awaited = in.isDone() ? out : in;
    mesh.waiter.until(
        () -> {
          listen();
          return mayCommit(out, in) || mayCommit(in, out);
        },
        this);
    if (hasOnePeerForBoth()) {
      return Halves.BOTH;
    }
    boolean receiveFirst = mayCommit(in, out) && (in.heardReady || !mayCommit(out, in));
    return receiveFirst ? Halves.RECEIVE : Halves.SEND;
  }

  /** Tells the halves' peers that this rank is ready, and waits until they match and are too. */
  public void confirm(Halves halves) {
    mesh.waiter.until(
        () -> {
          if (halves.sends()) {
            tellReady(out);
          }
          if (halves.receives()) {
            tellReady(in);
          }
          listen();
          awaited = halves.receives() && !in.isDone() ? in : out;
          return (!halves.sends() || out.isDone()) && (!halves.receives() || in.isDone());
        },
        this);
  }

  @Override
  public String operation() {
    return String.valueOf(awaited.call);
  }

  @Override
  public boolean isForLatecomer() {
    return !awaited.matched;
  }

  @Override
  public String waitingFor() {
    return mesh.name(awaited.peer);
  }

  @Override
  public void inspect() {
    inspection.run();
  }

  private boolean hasOnePeerForBoth() {
    return out.peer == in.peer;
  }

  /**
   * The order is that of the ranks with their bits reversed. Neighbours in a ring then alternate,
   * so that it takes a few turns, and not one for each rank.
   */
  private boolean mayCommit(Half half, Half other) {
    return half.matched
        && !half.toldReady
        && (half.heardReady
            || other.isDone()
            || Integer.reverse(mesh.health.rank()) < Integer.reverse(half.peer));
  }

  private void tellReady(Half half) {
    if (!half.toldReady) {
      half.toldReady = mesh.link(half.peer, 0).send(token, 1) == 1;
    }
  }

  private void listen() {
    listen(out);
    if (out.matched || !hasOnePeerForBoth()) {
      listen(in);
    }
  }

  private void listen(Half half) {
    Call mine = half.call;
    if (mine == null || half.isDone()) {
      return;
    }
    Link link = mesh.link(half.peer, 0);
    link.flush();
    half.matched = half.matched || Pairing.match(link, half.peer, mine, theirs);
    if (half.matched && !half.heardReady) {
      half.heardReady = link.receive(token + 1, 1) == 1;
    }
  }
}
