package io.gradring.gradient.checkpoint;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.comm.FirstProblem;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import io.gradring.gradient.checkpoint.SafetensorsFile.Declaration;
import io.gradring.memory.DeviceTensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes one checkpoint. A rank fills its files alone, and keeps any failure for {@link #commit}.
 * There all ranks learn of it, and rank 0 deletes what was written: it would only fill the folder.
 */
public final class CheckpointWriter implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointWriter.class);

  /** Every rank may write a file of its own. After that, rank 0 must write the shared one. */
  public enum Part {
    OWN,
    SHARED
  }

  private interface Write {
    void run() throws IOException;
  }

  private final Communicator communicator;
  private final CheckpointFolder folder;
  private final Entry entry;
  private @Nullable ChecksummedOutput output;
  private @Nullable Part part;
  private @Nullable Throwable failure;

  CheckpointWriter(Communicator communicator, CheckpointFolder folder, Entry entry) {
    this.communicator = communicator;
    this.folder = folder;
    this.entry = entry;
    if (communicator.rank() == 0) {
      attempt(() -> folder.create(folder.folder(entry)));
    }
    agree();
    attempt(() -> folder.requireVisible(entry));
  }

  /** Begins a file. The bytes of its tensors must follow, in this order. */
  public void begin(Part next, Map<String, String> metadata, List<Declaration> tensors) {
    Map<String, String> stamped = new TreeMap<>(metadata);
    stamped.put(CheckpointStore.VERSION_KEY, CheckpointStore.VERSION);
    stamped.put(CheckpointStore.WORKERS_KEY, Integer.toString(communicator.size()));
    Path path =
        next == Part.OWN ? folder.rankFile(entry, communicator.rank()) : folder.sharedFile(entry);
    finish(Part.OWN);
    attempt(
        () -> {
          byte[] header = SafetensorsFile.header(stamped, tensors);
          output = new ChecksummedOutput(folder.files(), path);
          part = next;
          output.write(header, 0, header.length);
        });
  }

  public void append(byte[] bytes, int offset, int length) {
    attempt(() -> Objects.requireNonNull(output).write(bytes, offset, length));
  }

  /** Writes a whole file. */
  public void write(Part next, Map<String, String> metadata, Map<String, DeviceTensor> tensors) {
    List<Declaration> declared = new ArrayList<>();
    tensors.forEach((name, tensor) -> declared.add(Declaration.of(name, tensor)));
    begin(next, metadata, declared);
    for (DeviceTensor tensor : tensors.values()) {
      for (long done = 0; done < tensor.bytes(); done += SafetensorsFile.BLOCK_BYTES) {
        byte[] block = SafetensorsFile.block(tensor.bytes() - done);
        tensor.readBytes(done, block);
        append(block, 0, block.length);
      }
    }
  }

  /**
   * Makes the checkpoint whole, and then deletes those from step {@code first} to before {@code
   * end}. This is a collective call.
   */
  public void commit(long first, long end) {
    finish(Part.OWN);
    agree();
    finish(Part.SHARED);
    if (communicator.rank() == 0 && failure == null) {
      orWarn(() -> folder.deleteSteps(first, end), "older checkpoints");
    }
    agree();
  }

  @Override
  public void close() {
    ChecksummedOutput open = output;
    output = null;
    if (open != null) {
      orWarn(open::close, "an unfinished file");
    }
  }

  private void finish(Part wanted) {
    if (part == wanted) {
      attempt(() -> Objects.requireNonNull(output).commit());
      part = null;
    }
  }

  private void attempt(Write write) {
    try {
      if (failure == null) {
        write.run();
      }
    } catch (IOException | FSError | RuntimeException e) {
      failure = CheckpointFolder.unwrap(e);
    }
  }

  private void agree() {
    String mine = folder.describe(communicator.rank(), CheckpointStore.SAVING, failure);
    Optional<String> first = FirstProblem.among(communicator, mine);
    if (first.isPresent()) {
      close();
      if (communicator.rank() == 0) {
        orWarn(() -> folder.delete(entry), "the unfinished checkpoint");
      }
      // The first rank to throw ends the run, so all wait for the deletion.
      communicator.barrier();
      throw new GradringException(
          first.get() + ". Earlier checkpoints are kept; a save needs room beside the last two",
          failure);
    }
  }

  private void orWarn(Write cleanUp, String what) {
    try {
      cleanUp.run();
    } catch (IOException | RuntimeException | FSError e) {
      LOG.warn("Cannot clean up {} in {}", what, folder.root(), e);
    }
  }
}
