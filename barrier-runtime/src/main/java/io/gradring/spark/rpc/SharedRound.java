package io.gradring.spark.rpc;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import scala.concurrent.Future;

/**
 * A round of the rendezvous, as the ranks of one JVM share it. The first to come asks the driver
 * for the result. The answer needs nothing more of that rank, so it arrives even if the rank fails.
 */
final class SharedRound {
  /** The open round of each attempt, by its endpoint. A rank leaves one round before the next. */
  private static final Map<String, SharedRound> OPEN = new ConcurrentHashMap<>();

  private final String endpoint;
  private final int fetcher;
  private final Future<Object> answer;
  private @Nullable List<?> decoded;

  private SharedRound(String endpoint, int fetcher, Future<Object> answer) {
    this.endpoint = endpoint;
    this.fetcher = fetcher;
    this.answer = answer;
  }

  /**
   * Runs {@code fetch}, which must not block, only for the first rank. {@link #leave} must follow.
   */
  static SharedRound join(String endpoint, int rank, Supplier<Future<Object>> fetch) {
    return OPEN.computeIfAbsent(endpoint, unused -> new SharedRound(endpoint, rank, fetch.get()));
  }

  int fetcher() {
    return fetcher;
  }

  Future<Object> answer() {
    return answer;
  }

  /** The first rank's {@code decoder} serves all. */
  @SuppressWarnings("unchecked") // All ranks give one type in a round.
  synchronized <V> List<V> decode(Supplier<List<V>> decoder) {
    if (decoded == null) {
      decoded = decoder.get();
    }
    return (List<V>) decoded;
  }

  /**
   * A round ends only once every rank has joined it, so the first to leave may close it. If that
   * one has failed instead, a rank that comes later fetches again.
   */
  void leave() {
    OPEN.remove(endpoint, this);
  }
}
