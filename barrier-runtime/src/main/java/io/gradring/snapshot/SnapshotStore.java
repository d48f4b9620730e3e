package io.gradring.snapshot;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * The snapshots that one JVM holds for one run, as one attempt sees them. Once a later attempt has
 * opened the store, an earlier one can change nothing in it.
 */
public final class SnapshotStore {
  /** In the place of a rank, for the state that is the same on all. */
  public static final int SHARED = -1;

  /** A part of the snapshot that an attempt took at a step: the shared state, or one rank's. */
  public record Part(String series, int attempt, long step, int workers, int rank, long bytes) {}

  /** The store owns the memory. */
  public record Held(Part part, SnapshotMemory memory) {}

  private static final class Contents {
    final List<Held> held = new ArrayList<>();
    int attempt;
  }

  private static final Map<String, Contents> BY_RUN = new HashMap<>();

  private final String run;
  private final int attempt;
  private final long maxFreeBytes;
  private final Contents contents;

  private SnapshotStore(String run, int attempt, long maxFreeBytes, Contents contents) {
    this.run = run;
    this.attempt = attempt;
    this.maxFreeBytes = maxFreeBytes;
    this.contents = contents;
  }

  /** The caller must see to it that the store is {@link #free}d when the run has ended. */
  public static SnapshotStore open(String run, int attempt, long maxFreeBytes) {
    Contents contents;
    synchronized (BY_RUN) {
      contents = BY_RUN.computeIfAbsent(run, first -> new Contents());
    }
    synchronized (contents) {
      contents.attempt = Math.max(contents.attempt, attempt);
    }
    return new SnapshotStore(run, attempt, maxFreeBytes, contents);
  }

  public int attempt() {
    return attempt;
  }

  /** What the executor's container leaves outside the heap, whatever the machine has. */
  public long maxFreeBytes() {
    return maxFreeBytes;
  }

  public List<Held> of(String series) {
    synchronized (contents) {
      return contents.held.stream().filter(held -> held.part.series.equals(series)).toList();
    }
  }

  /**
   * Gives up the memory of this attempt's older snapshot, for the next to be written in. The newer
   * stays, since a failure may cut the writing short.
   */
  public Optional<SnapshotMemory> takeOlder(String series, int rank) {
    synchronized (contents) {
      List<Held> own =
          of(series).stream()
              .filter(held -> held.part.rank == rank && held.part.attempt == attempt)
              .sorted(Comparator.comparingLong(held -> held.part.step))
              .toList();
      if (own.size() < 2 || isSuperseded()) {
        return Optional.empty();
      }
      contents.held.remove(own.get(0));
      return Optional.of(own.get(0).memory);
    }
  }

  /** Takes over the memory. */
  public void put(Held snapshot) {
    synchronized (contents) {
      if (isSuperseded()) {
        snapshot.memory.close();
      } else {
        contents.held.add(snapshot);
      }
    }
  }

  /** Call it once this attempt has a whole snapshot of its own. */
  public void dropEarlierAttempts(String series) {
    synchronized (contents) {
      if (!isSuperseded()) {
        drop(part -> part.series.equals(series) && part.attempt < attempt);
      }
    }
  }

  /** Frees the snapshots of all the run's attempts. */
  public void free() {
    synchronized (BY_RUN) {
      BY_RUN.remove(run, contents);
    }
    synchronized (contents) {
      contents.attempt = Integer.MAX_VALUE;
      drop(any -> true);
    }
  }

  private boolean isSuperseded() {
    return attempt < contents.attempt;
  }

  private void drop(Predicate<Part> parts) {
    contents.held.stream()
        .filter(held -> parts.test(held.part))
        .forEach(held -> held.memory.close());
    contents.held.removeIf(held -> parts.test(held.part));
  }
}
