package io.gradring.transport.agreement;

import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Mesh;
import org.jspecify.annotations.Nullable;

/**
 * Lets two ranks agree on when to start a transfer that something else carries, and that holds both
 * until it ends.
 *
 * <p>Each end announces its half, as in {@link PointToPoint}. Later it sends one byte to say that
 * it is ready: it will wait for nothing else before it starts. A rank with two peers can say that
 * to only one at a time. So it does so only to a peer that is ready already, or that has arrived
 * and comes later in a fixed order, or that is the last one left. Such waits cannot form a cycle.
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

  private static final class Side {
    @Nullable CallSignature call;
    int peer;
    boolean matched;
    boolean toldReady;
    boolean heardReady;

    void set(@Nullable CallSignature half, GroupTopology topology) {
      call = half;
      peer = half == null ? -1 : topology.worldRank(half.root());
      matched = half == null;
      toldReady = matched;
      heardReady = matched;
    }

    boolean isDone() {
      return matched && toldReady && heardReady;
    }
  }

  private final CallHistory history;
  private final Mesh mesh;
  private final GroupTopology topology;
  private final long token;
  private final Runnable inspection;
  private final Side out = new Side();
  private final Side in = new Side();
  private final CallSignature theirs = new CallSignature();
  private Side awaited = in;

  /** {@code token} is the address of two bytes to send and receive with. */
  TransferHandshake(CallHistory history, GroupTopology topology, long token, Runnable inspection) {
    this.history = history;
    this.mesh = history.mesh;
    this.topology = topology;
    this.token = token;
    this.inspection = inspection;
  }

  /** Queues the signatures, which leave with the next wait. */
  public void begin(@Nullable CallSignature sending, @Nullable CallSignature receiving) {
    out.set(sending, topology);
    in.set(receiving, topology);
    PointToPoint.announce(history, sending, out.peer, receiving, in.peer);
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
    mesh.waiter()
        .until(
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
    mesh.waiter()
        .until(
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
    return mesh.nameAwaited(awaited.peer);
  }

  @Override
  public void sleep(long nanos) {
    mesh.sleep(nanos);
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
  private boolean mayCommit(Side half, Side other) {
    return half.matched
        && !half.toldReady
        && (half.heardReady
            || other.isDone()
            || Integer.reverse(mesh.rank()) < Integer.reverse(half.peer));
  }

  private void tellReady(Side half) {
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

  private void listen(Side half) {
    CallSignature mine = half.call;
    if (mine == null || half.isDone()) {
      return;
    }
    Link link = mesh.link(half.peer, 0);
    link.flush();
    half.matched = half.matched || PointToPoint.match(link, half.peer, mine, theirs);
    if (half.matched && !half.heardReady) {
      half.heardReady = link.receive(token + 1, 1) == 1;
    }
  }
}
