package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.Mesh;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;

/** Carries queued calls' signatures on links of their own. Nothing here waits. */
final class SignatureLinks {
  static final int LANE = 1;

  /** What fits a link's buffer. */
  private static final int MOST_IN_ONE_WRITE = 256;

  private record Sender(int peer, int group) {}

  private final Mesh mesh;
  private final Map<Sender, Queue<CallSignature>> inboxes = new HashMap<>();
  private final Map<Integer, Queue<CallSignature>> outboxes = new HashMap<>();

  SignatureLinks(Mesh mesh) {
    this.mesh = mesh;
  }

  /** Sorts what has come from the peer by group. */
  void receive(int peer) {
    Link link = mesh.link(peer, LANE);
    for (CallSignature call = new CallSignature(); link.peek(call); call = new CallSignature()) {
      link.skipSignature();
      inbox(peer, call.group()).add(call);
    }
  }

  Queue<CallSignature> inbox(int peer, int group) {
    return inboxes.computeIfAbsent(new Sender(peer, group), first -> new ArrayDeque<>());
  }

  void post(int peer, CallSignature call) {
    outboxes.computeIfAbsent(peer, first -> new ArrayDeque<>()).add(call);
  }

  /** Sends what the links take. */
  void flush() {
    outboxes.entrySet().removeIf(outbox -> flush(outbox.getKey(), outbox.getValue()));
  }

  boolean hasUnsent() {
    return !outboxes.isEmpty();
  }

  private boolean flush(int peer, Queue<CallSignature> outbox) {
    Link link = mesh.link(peer, LANE);
    while (link.flush()) {
      if (outbox.isEmpty()) {
        return true;
      }
      for (int i = 0; i < MOST_IN_ONE_WRITE && !outbox.isEmpty(); i++) {
        link.announce(outbox.remove());
      }
    }
    return false;
  }
}
