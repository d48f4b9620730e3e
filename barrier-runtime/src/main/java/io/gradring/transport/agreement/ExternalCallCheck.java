package io.gradring.transport.agreement;

import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.signature.ExternalCall;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Mesh;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * Compares the calls that a rank makes through another library with the other ranks', after they
 * were made. Each series of calls has an order of its own, apart from the other series and from the
 * communicators' calls. No method waits, and one thread uses it at a time.
 */
public final class ExternalCallCheck implements AutoCloseable {
  /** The last mark of a rank, which has no call left to make or to confirm. */
  private static final long RETURNED = Long.MAX_VALUE;

  private static final class Series {
    final SignatureLog<ExternalCall> log;
    final boolean isPair;
    final String title;
    long made;

    /** The mark up to which the first neighbour's calls have been compared. */
    long neighbourMark;

    Series(SignatureLog<ExternalCall> log, boolean isPair, String title) {
      this.log = log;
      this.isPair = isPair;
      this.title = title;
    }
  }

  private final Mesh mesh;
  private final ExternalCallLinks links;
  private final Map<Long, Series> series = new HashMap<>();

  /** The series with unconfirmed calls. The first has gone the longest without a confirmation. */
  private final Set<Series> open = new LinkedHashSet<>();

  private int unconfirmed;

  public ExternalCallCheck(Mesh mesh) {
    this.mesh = mesh;
    this.links = new ExternalCallLinks(mesh);
  }

  /**
   * Starts a series, or goes on with the one of this id.
   *
   * @param members the world ranks that make its calls, in an order that all of them give
   * @param title what follows a call's number in a message
   */
  public void define(long id, int[] members, String title) {
    GroupTopology group = mesh.world().subgroup(members);
    series.putIfAbsent(
        id, new Series(new SignatureLog<>(group, id, links), members.length == 2, title));
  }

  /** Returns the call as messages show it. */
  public ExternalCall add(long id, String compared, String text) {
    Series to = Objects.requireNonNull(series.get(id));
    long number = ++to.made;
    ExternalCall call = new ExternalCall(id, number, compared, text + " #" + number + to.title);
    to.log.add(call);
    open.add(to);
    unconfirmed++;
    return call;
  }

  /** Receives, compares and sends what it can. It fails on a mismatch, and on a lost neighbour. */
  public void advance() {
    for (Series waiting : List.copyOf(open)) {
      int confirmed = waiting.log.advance();
      unconfirmed -= confirmed;
      if (confirmed > 0) {
        open.remove(waiting);
      }
      if (!waiting.log.unconfirmed().isEmpty()) {
        open.add(waiting);
        waiting.neighbourMark = links.markOf(waiting.log.neighbours()[0]);
        checkForReturns(waiting.log);
      }
    }
    links.flush();
  }

  public int unconfirmed() {
    return unconfirmed;
  }

  /** The unconfirmed call whose series has stood still for the longest. */
  public Optional<ExternalCall> mostOverdue() {
    return open.stream().findFirst().map(waiting -> waiting.log.unconfirmed().get(0));
  }

  public boolean isConfirmed(long id) {
    return !open.contains(series.get(id));
  }

  /** Marks a point that every rank of the run comes to. It must follow an {@link #advance}. */
  public void mark() {
    links.setMark(links.mark() + 1);
  }

  /**
   * Whether no call before the mark can still turn out to differ. A send or a receive may stay open
   * across a mark: it has moved nothing if its peer has passed the mark without the other half.
   */
  public boolean isComparedUpToMark() {
    return open.stream()
        .allMatch(waiting -> waiting.isPair && waiting.neighbourMark >= links.mark());
  }

  /** Shows that the worker has returned, to whoever has made more calls. All must be confirmed. */
  public void markReturn() {
    links.setMark(RETURNED);
  }

  @Override
  public void close() {
    links.close();
  }

  private void checkForReturns(SignatureLog<ExternalCall> log) {
    for (int peer : log.neighbours()) {
      if (links.markOf(peer) == RETURNED) {
        throw log.unconfirmed().get(0).mismatch(peer, new CallSignature().set(Collective.FINISH));
      }
    }
  }
}
