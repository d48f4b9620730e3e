package io.gradring.gradient.checkpoint;

import io.gradring.GradringException;
import io.gradring.comm.InternalCommunicator;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/**
 * The names in a folder of checkpoints. The tag keeps two attempts at one step apart, and the
 * shared file, written last, commits a checkpoint: no folder is ever renamed, which object stores
 * do slowly.
 *
 * <pre>
 *   step-000000000470-1f3a9c0e/rank-00000.safetensors, ...
 *   step-000000000470-1f3a9c0e/shared.safetensors
 * </pre>
 */
public record CheckpointFolder(FileSystem files, Path root) {
  private static final Pattern NAME = Pattern.compile("step-(\\d{12,18})-([0-9a-f]{8})");

  public record Entry(long step, long tag) {
    static Entry fresh(long step) {
      return new Entry(step, ThreadLocalRandom.current().nextLong(1L << 32));
    }
  }

  /** Reaches the folder through the session's Hadoop settings. */
  public static CheckpointFolder of(InternalCommunicator communicator, String folder) {
    Path root = new Path(folder);
    if (!root.isAbsolute()) {
      throw new IllegalArgumentException(
          "Cannot keep checkpoints in '"
              + folder
              + "': executors have working folders of their own, so the path must be absolute");
    }
    String store = root.toUri().getScheme() + "://" + root.toUri().getAuthority();
    try {
      return new CheckpointFolder(
          communicator.resources().get(store, FileSystem.class, () -> open(communicator, root)),
          root);
    } catch (IOException e) {
      throw new GradringException(
          "Rank " + communicator.rank() + " cannot reach " + folder + ": " + e, e);
    }
  }

  /** Avoids Hadoop's cache, which would keep an earlier run's credentials. */
  private static FileSystem open(InternalCommunicator communicator, Path root) throws IOException {
    Configuration hadoop = new Configuration();
    communicator.fileSystemSettings().forEach(hadoop::set);
    return FileSystem.newInstance(root.toUri(), hadoop);
  }

  public Path folder(Entry entry) {
    return new Path(root, String.format(Locale.ROOT, "step-%012d-%08x", entry.step(), entry.tag()));
  }

  public Path sharedFile(Entry entry) {
    return new Path(folder(entry), "shared.safetensors");
  }

  Path rankFile(Entry entry, int rank) {
    return new Path(folder(entry), String.format(Locale.ROOT, "rank-%05d.safetensors", rank));
  }

  /** Hadoop's local file system throws what goes wrong with a disk inside an {@link Error}. */
  public static Throwable unwrap(Throwable failure) {
    return failure instanceof FSError
        ? Objects.requireNonNullElse(failure.getCause(), failure)
        : failure;
  }

  /** The message of a rank's failure, or an empty one if there is none. */
  public String describe(int rank, String action, @Nullable Throwable failure) {
    return failure == null
        ? ""
        : "Rank %d cannot %s %s: %s".formatted(rank, action, root, unwrap(failure).getMessage());
  }

  /** The newest first. */
  public List<Entry> committed() throws IOException {
    List<Entry> committed = new ArrayList<>();
    for (Entry entry : all()) {
      if (files.exists(sharedFile(entry))) {
        committed.add(entry);
      }
    }
    committed.sort(Comparator.comparingLong(Entry::step).thenComparingLong(Entry::tag).reversed());
    return committed;
  }

  /** Leaves alone whatever is not named like a checkpoint. */
  void deleteSteps(long first, long end) throws IOException {
    for (Entry entry : all()) {
      if (entry.step() >= first && entry.step() < end) {
        delete(entry);
      }
    }
  }

  /** The shared file goes first, so that what is left is never taken for a whole checkpoint. */
  void delete(Entry entry) throws IOException {
    files.delete(sharedFile(entry), false);
    files.delete(folder(entry), true);
  }

  /** Makes the folder, and those above it. */
  void create(Path folder) throws IOException {
    if (!files.mkdirs(folder)) {
      throw new IOException(
          "cannot create "
              + folder
              + ": the file system is full or read-only, or permission is denied");
    }
  }

  /** Checks on any rank that the folder which rank 0 made is there. */
  void requireVisible(Entry entry) throws IOException {
    if (!files.exists(folder(entry))) {
      throw new IOException(
          "it does not see the folder that rank 0 made. Use a file system that all executors share,"
              + " such as HDFS or S3");
    }
  }

  private List<Entry> all() throws IOException {
    create(root);
    List<Entry> entries = new ArrayList<>();
    for (FileStatus child : files.listStatus(root)) {
      Matcher name = NAME.matcher(child.getPath().getName());
      if (name.matches()) {
        entries.add(new Entry(Long.parseLong(name.group(1)), Long.parseLong(name.group(2), 16)));
      }
    }
    return entries;
  }
}
