package io.gradring.transport.agreement;

import io.gradring.transport.mesh.Mesh;
import java.util.ArrayList;
import java.util.List;

/**
 * The collectives that one rank has begun in all of its groups, as each peer must have seen them.
 */
public final class CallHistory {
  final Mesh mesh;

  private final List<GroupAgreement> groups = new ArrayList<>();

  /** Counts the blocking collectives. */
  private long serial;

  // By world rank, the last of them whose signature was sent to that peer, and checked against its.
  private final long[] announced;
  private final long[] checked;

  public CallHistory(Mesh mesh) {
    this.mesh = mesh;
    this.announced = new long[mesh.size()];
    this.checked = new long[mesh.size()];
  }

  void add(GroupAgreement group) {
    groups.add(group);
  }

  void beginCall() {
    serial++;
  }

  /** Returns whether the current call's signature had yet to be sent to this peer. */
  boolean markAnnounced(int peer) {
    boolean first = announced[peer] != serial;
    announced[peer] = serial;
    return first;
  }

  void markChecked(int peer) {
    checked[peer] = serial;
  }

  boolean isChecked(int peer) {
    return checked[peer] == serial;
  }

  /** How many collectives this rank has begun in groups that hold {@code peer}. */
  long callsSharedWith(int peer) {
    long calls = 0;
    for (int i = 0; i < groups.size(); i++) {
      calls += groups.get(i).callsSharedWith(peer);
    }
    return calls;
  }
}
