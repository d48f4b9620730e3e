package io.gradring.transport.agreement;

import io.gradring.failure.RankFailure;
import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Mesh;
import io.gradring.transport.mesh.Rendezvous;
import io.gradring.transport.shm.SharedSlots;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The check that a group's ranks are all in the same blocking collective.
 *
 * <p>A signature goes ahead of a call's first bytes on each link, and with each step through the
 * shared slots. Ranks that differ may choose algorithms that never meet, so over links each rank
 * also checks its predecessor in rank order: if any two differ, two neighbours do.
 *
 * <p>That check would double the messages of a short broadcast or reduce, and hold up ranks that
 * only send. There its signature is deferred: it leaves with the link's next bytes, in a slow wait,
 * or when the worker returns.
 */
public final class GroupAgreement implements Waiter.Subject, SharedSlots.Caller, AutoCloseable {
  private static final int MAX_DEFERRED = 32;

  private record SlotsOffset(long offset) {}

  private final CallHistory history;
  private final Mesh mesh;
  private final Waiter waiter;
  private final GroupTopology topology;
  private final CallSignature theirs = new CallSignature();
  private @Nullable SharedSlots slots;
  private CallSignature call = new CallSignature();
  private long begun;
  private boolean deferring;

  /** A world rank. */
  private int awaited;

  /** The step of the slots that it is awaited in, or 0 if the wait is on a link. */
  private long awaitedStep;

  public GroupAgreement(CallHistory history, GroupTopology topology) {
    this.history = history;
    this.mesh = history.mesh;
    this.waiter = mesh.waiter();
    this.topology = topology;
    history.add(this);
    // A member that dies, or returns early, is noticed by its neighbours.
    Arrays.stream(topology.ringNeighbours()).forEach(neighbour -> mesh.link(neighbour, 0));
  }

  /** Sets up the slots of the members that share memory. Every member must call it, once. */
  public void openSlots(Rendezvous rendezvous) {
    int[] local = topology.membersInDomain();
    int place = Arrays.binarySearch(local, topology.rank());
    int[] worldRanks = Arrays.stream(local).map(topology::worldRank).toArray();
    try {
      SharedSlots own =
          local.length > 1
              ? new SharedSlots(this, mesh.arenas(), worldRanks, place, mesh.slotBytes())
              : null;
      slots = own;
      List<SlotsOffset> offsets =
          rendezvous.exchange(new SlotsOffset(own == null ? 0 : own.offset()), SlotsOffset.class);
      for (int peer = 0; own != null && peer < local.length; peer++) {
        if (peer != place) {
          own.mapPeer(peer, offsets.get(local[peer]).offset());
        }
      }
    } catch (IOException e) {
      throw RankFailure.primary(
          "out of shared memory for "
              + SharedSlots.bytesFor(mesh.slotBytes())
              + " bytes ("
              + e.getMessage()
              + "). Raise spark.executor.memoryOverhead, or set spark.gradring.host.transport to"
              + " tcp");
    }
  }

  /** Null for a rank that shares memory with no other member. */
  public @Nullable SharedSlots slots() {
    return slots;
  }

  /** Starts a collective, which must be followed by {@link #end} or {@link #abandon}. */
  public void begin(CallSignature next) {
    call = next;
    begun++;
    deferring = false;
    history.beginCall();
    waiter.reset();
  }

  /** Lets the call that has begun end before the neighbours' signatures are compared. */
  public void deferNeighbourCheck() {
    deferring = true;
  }

  public void end() {
    if (topology.isInOneDomain()) {
      return;
    }
    while (!announceToSuccessor()) {
      pauseFor(topology.worldRank(topology.neighbour(1)));
    }
    int predecessor = topology.worldRank(topology.neighbour(-1));
    if (deferring) {
      expectFrom(predecessor);
    }
    while (!isChecked(predecessor)) {
      pauseFor(predecessor);
    }
  }

  /** Tells the peers that read this rank's memory that the call has failed. */
  public void abandon() {
    if (slots != null) {
      slots.withdraw();
    }
  }

  /** Returns the peer's first link, on which the call's signature is sent or queued. */
  public Link announceTo(int worldRank) {
    Link link = mesh.link(worldRank, 0);
    if (history.markAnnounced(worldRank)) {
      link.announce(call);
    }
    return link;
  }

  /** Returns whether the peer's signature has come. It fails if that is of another call. */
  public boolean isChecked(int worldRank) {
    Link link = mesh.link(worldRank, 0);
    if (!history.isChecked(worldRank) && link.peek(theirs)) {
      if (!call.matches(theirs)) {
        throw call.mismatch(worldRank, theirs);
      }
      link.skipSignature();
      history.markChecked(worldRank);
    }
    return history.isChecked(worldRank);
  }

  /** {@link Mesh#checkConnections}, for waits on something other than this group. */
  public void checkConnections() {
    mesh.checkConnections();
  }

  /** A handshake for transfers whose bytes go another way. A slow wait runs {@code inspection}. */
  public TransferHandshake newHandshake(long token, Runnable inspection) {
    return new TransferHandshake(history, topology, token, inspection);
  }

  @Override
  public CallSignature call() {
    return call;
  }

  @Override
  public void beginWait() {
    waiter.reset();
  }

  /** Gives way for a moment, in a wait on the peer's link. */
  public void pauseFor(int worldRank) {
    pauseForStep(worldRank, 0);
  }

  @Override
  public void stepCompleted(long step) {
    mesh.stepCompleted(step);
  }

  @Override
  public void sleep(long nanos) {
    if (awaitedStep == 0) {
      mesh.sleep(nanos);
    } else {
      mesh.sleepInStep(awaitedStep, nanos);
    }
  }

  @Override
  public void pauseForStep(int worldRank, long step) {
    awaited = worldRank;
    awaitedStep = step;
    if (!topology.isInOneDomain()) {
      announceToSuccessor();
    }
    waiter.pause(this);
  }

  @Override
  public String name(int worldRank) {
    return mesh.name(worldRank);
  }

  @Override
  public String operation() {
    return call.toString();
  }

  @Override
  public boolean isForLatecomer() {
    return awaited == mesh.rank() || !history.isChecked(awaited);
  }

  @Override
  public String waitingFor() {
    return awaitedStep == 0 ? mesh.nameAwaited(awaited) : mesh.name(awaited);
  }

  /** Looks for a member that has announced a call which cannot come after this one. */
  @Override
  public void inspect() {
    for (Link link : mesh.openLinks()) {
      int peer = link.peer();
      if (topology.contains(peer)
          && !history.isChecked(peer)
          && link.peek(theirs)
          && cannotFollow(peer)) {
        throw call.mismatch(peer, theirs);
      }
    }
    if (slots != null) {
      inspectSlots(slots);
    }
    checkConnections();
  }

  @Override
  public void close() {
    abandon();
  }

  GroupTopology topology() {
    return topology;
  }

  /** Counts a collective that puts no signature on this group's links or slots. */
  void countQueued() {
    begun++;
  }

  long callsSharedWith(int worldRank) {
    return topology.contains(worldRank) ? begun : 0;
  }

  private void inspectSlots(SharedSlots shared) {
    for (int place = 0; awaitedStep == 0 && place < shared.size(); place++) {
      if (shared.peekAhead(place, theirs) && cannotFollow(shared.worldRank(place))) {
        throw call.mismatch(shared.worldRank(place), theirs);
      }
    }
    shared.checkPeers();
  }

  private boolean cannotFollow(int peer) {
    if (theirs.isPointToPoint()) {
      return theirs.sequence() < PointToPoint.sequence(history, peer);
    }
    return theirs.group() == call.group()
        && theirs.sequence() <= call.sequence()
        && !call.matches(theirs);
  }

  private boolean announceToSuccessor() {
    Link link = announceTo(topology.worldRank(topology.neighbour(1)));
    return (deferring && link.unsentSignatures() < MAX_DEFERRED) || link.flush();
  }

  /** The wait is only for signatures so old that the predecessor does not hold them back. */
  private void expectFrom(int predecessor) {
    Link link = mesh.link(predecessor, 0);
    if (!history.isChecked(predecessor)) {
      link.expect(call);
      history.markChecked(predecessor);
    }
    while (link.expectedSignatures() > 2 * MAX_DEFERRED
        && link.checkExpected() > 2 * MAX_DEFERRED) {
      pauseFor(predecessor);
    }
  }
}
