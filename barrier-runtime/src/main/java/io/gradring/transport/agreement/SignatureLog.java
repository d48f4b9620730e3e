package io.gradring.transport.agreement;

import io.gradring.signature.Signature;
import io.gradring.transport.mesh.GroupTopology;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.stream.IntStream;

/**
 * One group's calls that are not yet known to match on all ranks. Signatures go up a tree, each
 * once it equals those of all children, and the root's last one comes down as confirmation.
 */
final class SignatureLog<S extends Signature<S>> {

  private static final int NO_PARENT = -1;

  private final long id;
  private final SignatureLinks<S> links;

  /** World ranks. */
  private final int parent;

  private final int[] children;
  private final int[] neighbours;
  private final List<S> unconfirmed = new ArrayList<>();

  /** How many of them the whole subtree has made too. */
  private int matched;

  SignatureLog(GroupTopology group, long id, SignatureLinks<S> links) {
    this.id = id;
    this.links = links;
    this.parent = group.treeParent().orElse(NO_PARENT);
    this.children = group.treeChildren();
    this.neighbours =
        IntStream.concat(group.treeParent().stream(), IntStream.of(children)).toArray();
  }

  void add(S call) {
    unconfirmed.add(call);
  }

  /** The world ranks that this one hears from. */
  int[] neighbours() {
    return neighbours;
  }

  List<S> unconfirmed() {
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

  private boolean childrenMade(S mine) {
    boolean all = true;
    for (int child : children) {
      S theirs = links.inbox(child, id).peek();
      if (theirs != null && !mine.matches(theirs)) {
        throw mine.mismatch(child, theirs);
      }
      all &= theirs != null;
    }
    return all;
  }

  private int confirmedByParent() {
    links.receive(parent);
    Queue<S> inbox = links.inbox(parent, id);
    int confirmed = 0;
    for (S last; (last = inbox.poll()) != null; ) {
      while (confirmed < matched && unconfirmed.get(confirmed).sequence() <= last.sequence()) {
        confirmed++;
      }
    }
    return confirmed;
  }
}
