package io.gradring.transport.agreement;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;

/** Carries the signatures of {@link SignatureLog}s on links of their own. Nothing here waits. */
abstract class SignatureLinks<S> {
  private record Sender(int peer, long log) {}

  private final Map<Sender, Queue<S>> inboxes = new HashMap<>();

  /** Sorts what has come from the peer into the inboxes. */
  abstract void receive(int peer);

  /** Queues a signature, to leave with a {@link #flush}. */
  abstract void post(int peer, S call);

  /** Sends what the links take. */
  abstract void flush();

  final Queue<S> inbox(int peer, long log) {
    return inboxes.computeIfAbsent(new Sender(peer, log), first -> new ArrayDeque<>());
  }
}
