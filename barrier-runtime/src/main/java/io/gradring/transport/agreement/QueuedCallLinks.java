package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.Mesh;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;

/** Carries queued calls' signatures on the lane after that of blocking calls. */
final class QueuedCallLinks extends SignatureLinks<CallSignature> {
  static final int LANE = 1;

  /** What fits a link's buffer. */
  private static final int MAX_IN_ONE_WRITE = 256;

  private final Mesh mesh;
  private final Map<Integer, Queue<CallSignature>> outboxes = new HashMap<>();

  QueuedCallLinks(Mesh mesh) {
    this.mesh = mesh;
  }

  @Override
  void receive(int peer) {
    Link link = mesh.link(peer, LANE);
    for (CallSignature call = new CallSignature(); link.peek(call); call = new CallSignature()) {
      link.skipSignature();
      inbox(peer, call.group()).add(call);
    }
  }

  @Override
  void post(int peer, CallSignature call) {
    outboxes.computeIfAbsent(peer, first -> new ArrayDeque<>()).add(call);
  }

  @Override
  void flush() {
    outboxes.entrySet().removeIf(outbox -> flush(outbox.getKey(), outbox.getValue()));
  }

  private boolean flush(int peer, Queue<CallSignature> outbox) {
    Link link = mesh.link(peer, LANE);
    while (link.flush()) {
      if (outbox.isEmpty()) {
        return true;
      }
      for (int i = 0; i < MAX_IN_ONE_WRITE && !outbox.isEmpty(); i++) {
        link.announce(outbox.remove());
      }
    }
    return false;
  }

  boolean hasUnsent() {
    return !outboxes.isEmpty();
  }
}
