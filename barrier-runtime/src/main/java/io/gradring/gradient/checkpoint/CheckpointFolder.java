package io.gradring.gradient.checkpoint;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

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
    public static Entry fresh(long step) {
      return new Entry(step, ThreadLocalRandom.current().nextLong(1L << 32));
    }
  }

  public Path folder(Entry entry) {
    return new Path(root, String.format(Locale.ROOT, "step-%012d-%08x", entry.step(), entry.tag()));
  }

  public Path sharedFile(Entry entry) {
    return new Path(folder(entry), "shared.safetensors");
  }

  public Path rankFile(Entry entry, int rank) {
    return new Path(folder(entry), String.format(Locale.ROOT, "rank-%05d.safetensors", rank));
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
  public void deleteBefore(long step) throws IOException {
    for (Entry entry : all()) {
      if (entry.step() < step) {
        files.delete(sharedFile(entry), false);
        files.delete(folder(entry), true);
      }
    }
  }

  private List<Entry> all() throws IOException {
    if (!files.mkdirs(root)) {
      throw new IOException("cannot create " + root);
    }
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
