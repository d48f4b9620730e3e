package io.gradring.gradient.checkpoint;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.comm.FirstProblem;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * How the ranks save checkpoints in a folder and find the newest whole one, for Java and Python
 * workers alike. Every method is a collective call. What goes wrong with a file is thrown on every
 * rank, and leaves the communicator usable.
 */
public final class CheckpointStore {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointStore.class);

  static final String VERSION = "1";
  public static final String VERSION_KEY = "gradring.version";
  public static final String WORKERS_KEY = "gradring.workers";
  public static final String SAVING = "save a checkpoint in";
  public static final String RESTORING = "restore a checkpoint from";

  private interface FileWork<V> {
    @Nullable V run() throws IOException;
  }

  /** Rank 0 runs it on a whole shared file, and throws to refuse that checkpoint. */
  public interface Check {
    void run(Entry entry, SafetensorsFile shared) throws IOException;
  }

  /**
   * A checkpoint whose files are all whole.
   *
   * @param shared only rank 0 has it
   * @param own a rank that did not save it has none
   * @param damage why newer checkpoints were passed over
   */
  public record Found(
      Entry entry,
      int workers,
      @Nullable SafetensorsFile shared,
      @Nullable SafetensorsFile own,
      List<String> damage) {}

  private final Communicator communicator;
  private final CheckpointFolder folder;

  public CheckpointStore(Communicator communicator, CheckpointFolder folder) {
    this.communicator = communicator;
    this.folder = folder;
  }

  public static int workersOf(SafetensorsFile shared) {
    return Integer.parseInt(shared.metadata().get(WORKERS_KEY));
  }

  /** The step after the newest, whether that is whole or not. */
  public long nextStep() {
    Entry newest = fromRankZero(committed(SAVING), 0);
    return newest == null ? 1 : newest.step() + 1;
  }

  /** Empty if there is no checkpoint. It fails if there are only damaged ones. */
  public Optional<Found> findNewest(String action, boolean hasRankFiles, Check check) {
    List<Entry> candidates = committed(action);
    List<String> damage = new ArrayList<>();
    for (int next = 0; ; next++) {
      Entry entry = fromRankZero(candidates, next);
      if (entry == null && damage.isEmpty()) {
        return Optional.empty();
      } else if (entry == null) {
        throw new GradringException(
            "Rank 0 cannot %s %s: none is whole. %s. Move them away to start afresh"
                .formatted(action, folder.root(), String.join(". ", damage)));
      }
      List<String> seen = new ArrayList<>();
      SafetensorsFile shared = onEveryRank(action, () -> openShared(entry, check, seen));
      int[] workers = {shared == null ? 0 : workersOf(shared)};
      communicator.broadcast(workers, 0);
      boolean hasOwn = hasRankFiles && communicator.rank() < workers[0];
      SafetensorsFile own =
          onEveryRank(
              action,
              () -> hasOwn ? open(folder.rankFile(entry, communicator.rank()), seen) : null);
      Optional<String> damaged = FirstProblem.among(communicator, String.join(". ", seen));
      if (damaged.isEmpty()) {
        return Optional.of(new Found(entry, workers[0], shared, own, damage));
      }
      damage.add(damaged.get());
    }
  }

  /** The caller must close the writer. */
  public CheckpointWriter begin(long step) {
    Entry entry = Objects.requireNonNull(fromRankZero(List.of(Entry.fresh(step)), 0));
    if (entry.step() != step) {
      throw new GradringException(
          "Rank %d cannot %s %s: it saves step %d while rank 0 saves step %d"
              .formatted(communicator.rank(), SAVING, folder.root(), step, entry.step()));
    }
    return new CheckpointWriter(communicator, folder, entry);
  }

  private <V> @Nullable V onEveryRank(String action, FileWork<V> work) {
    V result = null;
    Throwable failure = null;
    try {
      result = work.run();
    } catch (IOException | FSError | RuntimeException e) {
      // Hadoop reports a missing connector or a malformed URI with unchecked exceptions.
      failure = CheckpointFolder.unwrap(e);
    }
    Optional<String> first =
        FirstProblem.among(communicator, folder.describe(communicator.rank(), action, failure));
    if (first.isPresent()) {
      throw new GradringException(first.get(), failure);
    }
    return result;
  }

  /** Only rank 0 has them. */
  private List<Entry> committed(String action) {
    return Objects.requireNonNull(
        onEveryRank(action, () -> communicator.rank() == 0 ? folder.committed() : List.of()));
  }

  private @Nullable Entry fromRankZero(List<Entry> entries, int index) {
    long[] words =
        index < entries.size()
            ? new long[] {entries.get(index).step(), entries.get(index).tag()}
            : new long[] {-1, 0};
    communicator.broadcast(words, 0);
    return words[0] < 0 ? null : new Entry(words[0], words[1]);
  }

  private @Nullable SafetensorsFile openShared(Entry entry, Check check, List<String> damage)
      throws IOException {
    Path path = folder.sharedFile(entry);
    SafetensorsFile file = communicator.rank() == 0 ? open(path, damage) : null;
    if (file != null) {
      String version = file.metadata().get(VERSION_KEY);
      if (!VERSION.equals(version)) {
        throw new IOException(
            "%s has format version %s, and this Gradring reads %s. Upgrade Gradring"
                .formatted(path, version, VERSION));
      }
      check.run(entry, file);
    }
    return file;
  }

  private @Nullable SafetensorsFile open(Path file, List<String> damage) throws IOException {
    try {
      return SafetensorsFile.open(folder.files(), file);
    } catch (SafetensorsFile.Damaged e) {
      LOG.warn("Passing over a checkpoint: {}", e.getMessage());
      damage.add(String.valueOf(e.getMessage()));
      return null;
    }
  }
}
