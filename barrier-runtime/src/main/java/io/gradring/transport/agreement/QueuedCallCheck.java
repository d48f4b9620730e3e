package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Compares a rank's queued calls with the other ranks', after they were made. Any thread may use
 * it, and no method waits. A rank starts no blocking call until {@link #isSettled}.
 */
public final class QueuedCallCheck {
  /** What the mesh must have: one for blocking calls, and one for this. */
  public static final int SOCKETS_PER_PEER = SignatureLinks.LANE + 1;

  private final CallHistory history;
  private final SignatureLinks links;
  private final Map<Integer, SignatureLog> logs = new HashMap<>();
  private volatile long added;
  private volatile long confirmed;
  private volatile boolean unsent;
  private boolean closed;

  public QueuedCallCheck(CallHistory history) {
    this.history = history;
    this.links = new SignatureLinks(history.mesh);
  }

  /** Keeps {@code call}, which must not change afterwards. */
  @SuppressWarnings("NonAtomicVolatileUpdate") // Writers hold the lock.
  public synchronized void add(GroupAgreement group, CallSignature call) {
    logs.computeIfAbsent(call.group(), id -> new SignatureLog(history, group, id, links)).add(call);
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
    return logs.values().stream()
        .flatMap(log -> log.unconfirmed().stream().limit(1))
        .min(Comparator.comparingLong(CallSignature::position));
  }

  /** Receives, compares and sends what it can. It fails on a mismatch, and on a lost neighbour. */
  public synchronized void advance() {
    if (closed) {
      return;
    }
    long total = confirmed;
    for (SignatureLog log : logs.values()) {
      total += log.advance();
    }
    links.flush();
    unsent = links.hasUnsent();
    confirmed = total;
  }

  /** Looks at every open link, so it is for when confirmation is slow. */
  public synchronized void checkForBlockingCalls() {
    if (!closed) {
      logs.values().forEach(SignatureLog::checkForBlockingCalls);
    }
  }

  /** It does not use the mesh after this. */
  public synchronized void close() {
    closed = true;
  }
}
