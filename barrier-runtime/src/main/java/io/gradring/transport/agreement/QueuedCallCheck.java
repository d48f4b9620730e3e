package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.shm.SharedSlots;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Compares a rank's queued calls with the other ranks', after they were made. Any thread may use
 * it, and no method waits. A rank starts no blocking call until {@link #isSettled}.
 */
public final class QueuedCallCheck {
  /** What the mesh must have: one for blocking calls, and one for this. */
  public static final int SOCKETS_PER_PEER = QueuedCallLinks.LANE + 1;

  private record Queued(GroupAgreement agreement, SignatureLog<CallSignature> log) {}

  private final CallHistory history;
  private final QueuedCallLinks links;
  private final Map<Integer, Queued> groups = new HashMap<>();
  private volatile long added;
  private volatile long confirmed;
  private volatile boolean unsent;
  private boolean closed;

  public QueuedCallCheck(CallHistory history) {
    this.history = history;
    this.links = new QueuedCallLinks(history.mesh);
  }

  /** Keeps {@code call}, which must not change afterwards. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // Writers hold the lock.
  public synchronized void add(GroupAgreement group, CallSignature call) {
    group.countQueued();
    groups
        .computeIfAbsent(
            call.group(), id -> new Queued(group, new SignatureLog<>(group.topology(), id, links)))
        .log()
        .add(call);
    added++;
  }

  /** How many calls are known to match, over the whole run. */
  public long confirmed() {
    return confirmed;
  }

  public long unconfirmed() {
    long known = confirmed;
    return added - known;
  }

  /** Whether every call is confirmed, and no peer waits to hear so from this rank. */
  public boolean isSettled() {
    return unconfirmed() == 0 && !unsent;
  }

  public synchronized Optional<CallSignature> oldestUnconfirmed() {
    return groups.values().stream()
        .flatMap(queued -> queued.log().unconfirmed().stream().limit(1))
        .min(Comparator.comparingLong(CallSignature::position));
  }

  /** Receives, compares and sends what it can. It fails on a mismatch, and on a lost neighbour. */
  public synchronized void advance() {
    if (closed) {
      return;
    }
    long total = confirmed;
    for (Queued queued : groups.values()) {
      total += queued.log().advance();
    }
    links.flush();
    unsent = links.hasUnsent();
    confirmed = total;
  }

  /** Looks at every open link, so it is for when confirmation is slow. */
  public synchronized void checkForBlockingCalls() {
    if (!closed) {
      groups.values().forEach(this::checkForBlockingCalls);
    }
  }

  /**
   * Fails if a member waits in a blocking call, or has returned, where this rank has queued one.
   * Such a member sends nothing up the tree. But a blocking call starts only after all queued ones
   * are confirmed, so this rank's other links and its shared slots are free to be read.
   */
  private void checkForBlockingCalls(Queued queued) {
    List<CallSignature> unconfirmed = queued.log().unconfirmed();
    GroupTopology group = queued.agreement().topology();
    if (unconfirmed.isEmpty()) {
      return;
    }
    CallSignature theirs = new CallSignature();
    SharedSlots slots = group.isInOneDomain() ? queued.agreement().slots() : null;
    for (int member = 0; slots != null && member < group.size(); member++) {
      if (member != group.rank() && slots.peekAhead(member, theirs)) {
        checkMissed(unconfirmed, group.worldRank(member), theirs);
      }
    }
    for (Link link : history.mesh.openLinks()) {
      if (group.contains(link.peer()) && link.peek(theirs)) {
        checkMissed(unconfirmed, link.peer(), theirs);
      }
    }
  }

  private void checkMissed(List<CallSignature> unconfirmed, int peer, CallSignature theirs) {
    long missed = callsMissedBy(peer, theirs, unconfirmed.get(unconfirmed.size() - 1));
    if (missed > 0) {
      throw unconfirmed.get((int) Math.max(0, unconfirmed.size() - missed)).mismatch(peer, theirs);
    }
  }

  private long callsMissedBy(int peer, CallSignature theirs, CallSignature newest) {
    if (theirs.isPointToPoint()) {
      return history.callsSharedWith(peer) - theirs.sequence() / 2;
    }
    return theirs.group() == newest.group() ? newest.sequence() + 1 - theirs.sequence() : 0;
  }

  /** It does not use the mesh after this. */
  public synchronized void close() {
    closed = true;
  }
}
