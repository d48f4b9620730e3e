package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.shm.SharedSlots;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;

/**
 * One group's queued calls that are not yet known to match on all ranks. Signatures go up a tree,
 * each once it equals those of all children, and the root's last one comes down as confirmation.
 */
final class SignatureLog {

  private static final int NO_PARENT = -1;

  private final CallHistory history;
  private final GroupAgreement agreement;
  private final GroupTopology group;
  private final int id;
  private final SignatureLinks links;

  /** World ranks. */
  private final int parent;

  private final int[] children;
  private final List<CallSignature> unconfirmed = new ArrayList<>();

  /** How many of them the whole subtree has made too. */
  private int matched;

  SignatureLog(CallHistory history, GroupAgreement agreement, int id, SignatureLinks links) {
    this.history = history;
    this.agreement = agreement;
    this.group = agreement.topology();
    this.id = id;
    this.links = links;
    this.parent = group.treeParent().orElse(NO_PARENT);
    this.children = group.treeChildren();
  }

  void add(CallSignature call) {
    agreement.countQueued();
    unconfirmed.add(call);
  }

  List<CallSignature> unconfirmed() {
    return unconfirmed;
  }

  /** Compares what has come and passes it on. Returns how many calls that confirmed. */
  int advance() {
    for (int child : children) {
      links.receive(child);
    }
    for (; matched < unconfirmed.size() && childrenMade(unconfirmed.get(matched)); matched++) {
      for (int child : children) {
        links.inbox(child, id).remove();
      }
      if (parent != NO_PARENT) {
        links.post(parent, unconfirmed.get(matched));
      }
    }
    int confirmed = parent == NO_PARENT ? matched : confirmedByParent();
    if (confirmed > 0) {
      for (int child : children) {
        links.post(child, unconfirmed.get(confirmed - 1));
      }
      unconfirmed.subList(0, confirmed).clear();
      matched -= confirmed;
    }
    return confirmed;
  }

  /**
   * Fails if a member waits in a blocking call, or has returned, where this rank has queued one.
   * Such a member sends nothing up the tree. But a blocking call starts only after all queued ones
   * are confirmed, so this rank's other links and its shared slots are free to be read.
   */
  void checkForBlockingCalls() {
    if (unconfirmed.isEmpty()) {
      return;
    }
    CallSignature theirs = new CallSignature();
    SharedSlots slots = group.isInOneDomain() ? agreement.slots() : null;
    for (int member = 0; slots != null && member < group.size(); member++) {
      if (member != group.rank() && slots.peekAhead(member, theirs)) {
        checkMissed(group.worldRank(member), theirs);
      }
    }
    for (Link link : history.mesh.openLinks()) {
      if (group.contains(link.peer()) && link.peek(theirs)) {
        checkMissed(link.peer(), theirs);
      }
    }
  }

  private void checkMissed(int peer, CallSignature theirs) {
    long missed = callsMissedBy(peer, theirs);
    if (missed > 0) {
      throw unconfirmed.get((int) Math.max(0, unconfirmed.size() - missed)).mismatch(peer, theirs);
    }
  }

  private long callsMissedBy(int peer, CallSignature theirs) {
    if (theirs.isPointToPoint()) {
      return history.callsSharedWith(peer) - theirs.sequence() / 2;
    }
    long newest = unconfirmed.get(unconfirmed.size() - 1).sequence();
    return theirs.group() == id ? newest + 1 - theirs.sequence() : 0;
  }

  private boolean childrenMade(CallSignature mine) {
    boolean all = true;
    for (int child : children) {
      CallSignature theirs = links.inbox(child, id).peek();
      if (theirs != null && !mine.matches(theirs)) {
        throw mine.mismatch(child, theirs);
      }
      all &= theirs != null;
    }
    return all;
  }

  private int confirmedByParent() {
    links.receive(parent);
    Queue<CallSignature> inbox = links.inbox(parent, id);
    int confirmed = 0;
    for (CallSignature last; (last = inbox.poll()) != null; ) {
      while (confirmed < matched && unconfirmed.get(confirmed).sequence() <= last.sequence()) {
        confirmed++;
      }
    }
    return confirmed;
  }
}
