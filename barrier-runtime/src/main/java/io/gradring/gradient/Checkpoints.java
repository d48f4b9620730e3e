package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.CheckpointFolder;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import io.gradring.gradient.checkpoint.CheckpointStore;
import io.gradring.gradient.checkpoint.CheckpointWriter;
import io.gradring.gradient.checkpoint.CheckpointWriter.Part;
import io.gradring.gradient.checkpoint.NoticePoll;
import io.gradring.gradient.checkpoint.SafetensorsFile;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.memory.DeviceTensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.hadoop.fs.FSError;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Saves a worker's tensors, and brings them back after a retry or in a new application. Every rank
 * declares the same things, restores once, and then saves at the same steps.
 *
 * <pre>{@code
 * Checkpoints checkpoints = Checkpoints.in(comm, "hdfs:///models/run1")
 *     .describe("layers", "784,128,10")
 *     .shared("weights", weights);
 * long first = checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
 * for (long step = first; step < steps; step++) {
 *   ...
 *   checkpoints.save(step + 1);
 * }
 * }</pre>
 *
 * <p>The folder keeps the last two checkpoints, and serves one run at a time.
 */
public final class Checkpoints {
  private record Growing(Supplier<long[]> values, Consumer<long[]> restore) {}

  private static final Logger LOG = LoggerFactory.getLogger(Checkpoints.class);
  private static final String STEP_KEY = "gradring.step";
  private static final String DESCRIPTION = "description.";
  private static final String PER_RANK = "perRank.";
  private static final long MAX_STEP = 999_999_999_999_999_999L;

  /**
   * A checkpoint that was restored.
   *
   * @param step what was passed to {@link #save}
   * @param workers how many ranks saved it
   */
  public record Restored(long step, int workers) {}

  private final InternalCommunicator communicator;
  private final CheckpointFolder folder;
  private final CheckpointStore store;
  private final Map<String, String> declared = new TreeMap<>();
  private final Map<String, DeviceTensor> shared = new TreeMap<>();
  private final Map<String, DeviceTensor> perRank = new TreeMap<>();
  private final Map<String, Growing> growing = new TreeMap<>();
  private final List<SavedState> states = new ArrayList<>();
  private final NoticePoll notices;
  private boolean restored;
  private long lastStep = -1;

  private Checkpoints(InternalCommunicator communicator, CheckpointFolder folder) {
    this.communicator = communicator;
    this.folder = folder;
    this.store = new CheckpointStore(communicator, folder);
    this.notices = new NoticePoll(communicator);
  }

  /**
   * Uses a folder that every executor sees, through the session's Hadoop settings.
   *
   * @param communicator the worker's own, or one from its {@code split}; a wrapper is refused
   * @param folder an absolute path or a URI, such as {@code s3a://bucket/run1}
   */
  public static Checkpoints in(Communicator communicator, String folder) {
    InternalCommunicator own = InternalCommunicator.require(communicator, "Checkpoints");
    return new Checkpoints(own, CheckpointFolder.of(own, folder));
  }

  /** Names a setting that shapes the model. A checkpoint with another value is refused. */
  public Checkpoints describe(String name, String value) {
    declare(declared, DESCRIPTION + name, value);
    return this;
  }

  /** Declares a tensor that is the same on all ranks, such as the weights. Rank 0's is saved. */
  public Checkpoints shared(String name, Tensor tensor) {
    declare(shared, name, communicator.own(tensor));
    return this;
  }

  /**
   * Declares numbers that are the same on all ranks, and of which each checkpoint may have another
   * count. Rank 0's {@code values} are saved, and every rank's {@code restore} gets them back.
   */
  public Checkpoints growing(String name, Supplier<long[]> values, Consumer<long[]> restore) {
    declare(growing, name, new Growing(values, restore));
    return this;
  }

  /**
   * Declares a tensor of which each rank has its own. With more workers than saved it, the new
   * ranks' are left as they are; with fewer, those of the ranks that are gone are not read.
   */
  public Checkpoints perRank(String name, Tensor tensor) {
    declare(perRank, name, communicator.own(tensor));
    declared.put(PER_RANK + name, tensor.type().name());
    return this;
  }

  /**
   * Declares all that a {@link GradientSync} needs to resume: its weights, moments, residuals and
   * counts of steps, under names that begin with {@code name}. Save it only between steps.
   */
  public Checkpoints include(String name, GradientSync sync) {
    SavedState state = sync.savedState();
    state.description.forEach((key, value) -> describe(name + "." + key, value));
    state.shared.forEach((key, tensor) -> shared(name + "." + key, tensor));
    state.perRank.forEach((key, tensor) -> perRank(name + "." + key, tensor));
    states.add(state);
    return this;
  }

  /**
   * Fills the tensors from the newest whole checkpoint, if there is one. This is a collective call.
   *
   * @throws GradringException if that is of another model or other settings, or all are damaged
   */
  public Optional<Restored> restore() {
    restored = true;
    return store
        .findNewest(CheckpointStore.RESTORING, !perRank.isEmpty(), this::refuseAnotherModel)
        .map(this::load);
  }

  /**
   * Writes a checkpoint, which is whole on return. This is a collective call.
   *
   * @throws GradringException on every rank, if any cannot write. Earlier checkpoints are kept
   */
  public void save(long step) {
    if (!restored) {
      throw new IllegalStateException(
          "Cannot save before restore(), which checks that "
              + folder.root()
              + " holds no other model's checkpoints");
    }
    if (step <= lastStep || step > MAX_STEP) {
      throw new IllegalArgumentException(
          "Cannot save step "
              + step
              + ": steps must grow from "
              + (lastStep + 1)
              + " to at most "
              + MAX_STEP);
    }
    states.forEach(state -> state.beforeSave.run());
    try (CheckpointWriter writer = store.begin(step)) {
      if (!perRank.isEmpty()) {
        writer.write(Part.OWN, Map.of(), perRank);
      }
      if (communicator.rank() == 0) {
        writeShared(writer, step);
      }
      writer.commit(0, lastStep);
    }
    lastStep = step;
    notices.onSaved();
  }

  /**
   * Whether the cluster is about to take one of the run's executors away, and nothing was saved
   * since it said so. Ask in every step, and {@link #save} if it is. The run then moves to other
   * executors, if there is room.
   *
   * <p>This is a collective call, with the same answer on all ranks. It communicates only about
   * twice a second, and only with {@code spark.decommission.enabled}.
   */
  public boolean hasDecommissionNotice() {
    return notices.isDue();
  }

  private void writeShared(CheckpointWriter writer, long step) {
    Runnable closeCopies = communicator.tensorScope();
    Map<String, DeviceTensor> tensors = new TreeMap<>(shared);
    growing.forEach(
        (name, list) -> {
          long[] values = list.values.get();
          DeviceTensor copy = communicator.privateTensor(DataType.INT64, values.length);
          copy.copyFrom(values);
          tensors.put(name, copy);
        });
    writer.write(Part.SHARED, metadata(step), tensors);
    closeCopies.run();
  }

  private long[] readGrowing(SafetensorsFile file, String name) throws IOException {
    long[] values = new long[Math.toIntExact(file.count(name))];
    try (DeviceTensor copy = communicator.privateTensor(DataType.INT64, values.length)) {
      file.load(Map.of(name, copy));
      copy.copyTo(values);
    }
    return values;
  }

  private Map<String, String> metadata(long step) {
    Map<String, String> metadata = new TreeMap<>(declared);
    metadata.put(STEP_KEY, Long.toString(step));
    return metadata;
  }

  private Restored load(CheckpointStore.Found found) {
    SafetensorsFile own = found.own();
    SafetensorsFile common = found.shared();
    Map<String, long[]> lists = new TreeMap<>();
    try {
      if (own != null) {
        refuseDifferences(found.entry(), own.shapes(), shapes(perRank));
        own.load(perRank);
      }
      if (common != null) {
        common.load(shared);
        for (String name : growing.keySet()) {
          lists.put(name, readGrowing(common, name));
        }
      }
    } catch (IOException | FSError e) {
      throw new GradringException(
          folder.describe(communicator.rank(), CheckpointStore.RESTORING, e), e);
    }
    if (common != null && found.workers() != communicator.size() && !perRank.isEmpty()) {
      LOG.warn(
          "{} is of {} workers, not {}: only the ranks in both get their own {}",
          folder.folder(found.entry()),
          found.workers(),
          communicator.size(),
          perRank.keySet());
    }
    shared.values().forEach(tensor -> communicator.broadcast(tensor, 0));
    growing.forEach(
        (name, list) ->
            list.restore.accept(
                communicator.broadcastObject(lists.getOrDefault(name, new long[0]), 0)));
    lastStep = found.entry().step();
    states.forEach(state -> state.afterRestore.run());
    return new Restored(lastStep, found.workers());
  }

  private void refuseAnotherModel(Entry entry, SafetensorsFile file) throws IOException {
    Map<String, String> stored = file.metadata();
    stored.keySet().removeAll(List.of(CheckpointStore.VERSION_KEY, CheckpointStore.WORKERS_KEY));
    stored.putAll(file.shapes());
    Map<String, String> expected = metadata(entry.step());
    expected.putAll(shapes(shared));
    growing.keySet().forEach(name -> expected.put(name, stored.getOrDefault(name, "a list")));
    refuseDifferences(entry, stored, expected);
  }

  private void refuseDifferences(
      Entry entry, Map<String, String> stored, Map<String, String> expected) throws IOException {
    TreeSet<String> names = new TreeSet<>(stored.keySet());
    names.addAll(expected.keySet());
    List<String> differences =
        names.stream()
            .filter(name -> !Objects.equals(stored.get(name), expected.get(name)))
            .map(
                name ->
                    name.replace(DESCRIPTION, "")
                        + " is "
                        + stored.getOrDefault(name, "absent")
                        + " there but "
                        + expected.getOrDefault(name, "absent")
                        + " here")
            .toList();
    if (!differences.isEmpty()) {
      throw new IOException(
          folder.folder(entry).getName()
              + " is of another model or other settings: "
              + String.join("; ", differences)
              + ". Use the same settings, or another folder");
    }
  }

  private <V> void declare(Map<String, V> kind, String name, V value) {
    if (restored) {
      throw new IllegalStateException("Cannot declare " + name + " after restore()");
    }
    if (name.startsWith("__")
        || kind.putIfAbsent(name, Objects.requireNonNull(value, name)) != null) {
      throw new IllegalArgumentException(
          "Cannot declare "
              + name
              + ": it is declared already, or begins with __ as the format's own names do");
    }
  }

  private static Map<String, String> shapes(Map<String, DeviceTensor> tensors) {
    Map<String, String> shapes = new TreeMap<>();
    tensors.forEach((name, tensor) -> shapes.put(name, SafetensorsFile.shapeOf(tensor)));
    return shapes;
  }
}
