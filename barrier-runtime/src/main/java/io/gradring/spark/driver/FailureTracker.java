package io.gradring.spark.driver;

import io.gradring.failure.RankFailure;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.rpc.Messages.Failed;
import io.gradring.spark.rpc.Messages.FromRank;
import io.gradring.spark.rpc.Messages.Returned;
import io.gradring.spark.rpc.Messages.Stalled;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What the driver has heard from an attempt's ranks: where they are, who waits, and who failed
 * first. It reads no clock: {@code now} is the caller's {@code System.nanoTime}.
 */
final class FailureTracker {
  private static final int MISSING_NAMED = 16;
  private static final int WAITING_NAMED = 4;
  private static final int CALLS_NAMED = 4;

  /** A longer gap between two polls means that the driver stood still, and could hear nobody. */
  private static final Duration DRIVER_PAUSE = Duration.ofSeconds(2);

  record Report(int rank, Failed failure, long heardAt) {}

  private record Wait(Stalled stalled, long heardAt) {}

  private final int size;

  /** A rank that waits says so several times in this long. */
  private final long staleNanos;

  private final Map<Integer, String> hosts = new HashMap<>();
  private final Set<String> executors = new HashSet<>();
  private final Map<Integer, Wait> waits = new HashMap<>();

  /** When each started rank last reported. Its executor reports, whatever its worker does. */
  private final Map<Integer, Long> lastHeard = new HashMap<>();

  private long lastPoll;
  private boolean savedForNotice;
  private @Nullable Report cause;
  private @Nullable Report secondary;
  private OptionalLong returnedAt = OptionalLong.empty();

  FailureTracker(int size, Duration stallExpiry, long now) {
    this.lastPoll = now;
    this.size = size;
    this.staleNanos = stallExpiry.toNanos();
  }

  synchronized void record(long now, FromRank message) {
    hosts.put(message.rank(), message.host());
    lastHeard.replace(message.rank(), now);
    if (message.body() instanceof Stalled stalled) {
      waits.put(message.rank(), new Wait(stalled, now));
    } else if (message.body() instanceof Messages.Started started) {
      executors.add(started.executor());
      lastHeard.put(message.rank(), now);
    } else if (message.body() instanceof Messages.SavedForNotice saved) {
      savedForNotice |= saved.ranks() == size;
    } else if (message.body() instanceof Returned) {
      returnedAt = OptionalLong.of(now);
    } else if (message.body() instanceof Failed failed) {
      Report report = new Report(message.rank(), failed, now);
      if (failed.kind() == RankFailure.Kind.SECONDARY) {
        secondary = secondary == null ? report : secondary;
      } else {
        cause = cause == null ? report : cause;
      }
    }
  }

  /** The executors of the ranks that have started. */
  synchronized Set<String> executors() {
    return Set.copyOf(executors);
  }

  /** Whether all ranks have saved since a decommission notice, and still work. */
  synchronized boolean mayMove() {
    return savedForNotice && returnedAt.isEmpty();
  }

  synchronized boolean isEmpty() {
    return hosts.isEmpty();
  }

  /** The first failure that does not merely follow from another. */
  synchronized Optional<Report> cause() {
    return Optional.ofNullable(cause);
  }

  synchronized Optional<Report> firstSecondary() {
    return Optional.ofNullable(secondary);
  }

  /** Empty until every worker has returned. */
  synchronized OptionalLong returnedAt() {
    return returnedAt;
  }

  /** A time in which the driver stood still counts as nobody's silence. */
  synchronized void onPoll(long now) {
    long sincePoll = now - lastPoll;
    lastPoll = now;
    if (sincePoll > DRIVER_PAUSE.toNanos()) {
      lastHeard.replaceAll((rank, heardAt) -> Math.min(now, heardAt + sincePoll));
    }
  }

  /** Names the ranks that have not reported for so long, while they work. */
  synchronized Optional<String> silentFor(long now, Duration limit) {
    List<Integer> silent =
        lastHeard.entrySet().stream()
            .filter(heard -> Duration.ofNanos(now - heard.getValue()).compareTo(limit) > 0)
            .map(Map.Entry::getKey)
            .sorted()
            .toList();
    return silent.isEmpty() || returnedAt.isPresent()
        ? Optional.empty()
        : Optional.of(names(silent, MISSING_NAMED));
  }

  synchronized Duration longestWait(long now) {
    return Duration.ofNanos(
        waits.values().stream()
            .filter(wait -> isCurrent(now, wait))
            .mapToLong(wait -> wait.stalled().waitedNanos())
            .max()
            .orElse(0));
  }

  /** Says who is missing, and who waits in what. It names only the first of many. */
  synchronized String describeWaits(long now) {
    Map<String, List<Integer>> waiting = new LinkedHashMap<>();
    List<Integer> missing = new ArrayList<>();
    for (int rank = 0; rank < size; rank++) {
      Wait wait = waits.get(rank);
      (wait != null && isCurrent(now, wait)
              ? waiting.computeIfAbsent(wait.stalled().operation(), operation -> new ArrayList<>())
              : missing)
          .add(rank);
    }
    List<String> sentences = new ArrayList<>();
    if (!missing.isEmpty()) {
      sentences.add("Missing: " + names(missing, MISSING_NAMED));
    }
    waiting.entrySet().stream()
        .limit(CALLS_NAMED)
        .forEach(
            entry ->
                sentences.add(
                    "Waiting in "
                        + entry.getKey()
                        + ": "
                        + names(entry.getValue(), WAITING_NAMED)));
    int others = waiting.values().stream().skip(CALLS_NAMED).mapToInt(List::size).sum();
    if (others > 0) {
      sentences.add("Waiting in other calls: " + others + " more");
    }
    return String.join(". ", sentences);
  }

  synchronized String name(int rank) {
    return "rank "
        + rank
        + (hosts.containsKey(rank) ? " on " + hosts.get(rank) : ", which never joined");
  }

  private String names(List<Integer> ranks, int most) {
    return ranks.stream().limit(most).map(this::name).collect(Collectors.joining("; "))
        + (ranks.size() > most ? " and " + (ranks.size() - most) + " more" : "");
  }

  private boolean isCurrent(long now, Wait wait) {
    return now - wait.heardAt() < staleNanos;
  }
}
