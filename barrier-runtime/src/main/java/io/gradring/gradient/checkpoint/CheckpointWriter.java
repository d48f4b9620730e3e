package io.gradring.gradient.checkpoint;

import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import java.io.IOException;
import org.apache.hadoop.fs.FSError;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes one checkpoint on all ranks. If any rank fails, all learn why, and rank 0 deletes what was
 * written: it would only fill the folder further.
 */
public final class CheckpointWriter {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointWriter.class);

  /** One rank's part in a stage of the writing. */
  public interface Write {
    void run() throws IOException;
  }

  private final Communicator communicator;
  private final CheckpointFolder folder;
  private final Entry entry;

  public CheckpointWriter(Communicator communicator, CheckpointFolder folder, Entry entry) {
    this.communicator = communicator;
    this.folder = folder;
    this.entry = entry;
  }

  /** This is a collective call. */
  public void onRankZero(Write write) {
    onEveryRank(communicator.rank() == 0 ? write : () -> {});
  }

  /** Returns when every rank has done its part. This is a collective call. */
  public void onEveryRank(Write write) {
    Throwable failure = null;
    try {
      write.run();
    } catch (IOException | FSError e) {
      failure = CheckpointFolder.unwrap(e);
    }
    int[] first = {failure == null ? communicator.size() : communicator.rank()};
    communicator.allReduce(first, Op.MIN);
    if (first[0] < communicator.size()) {
      if (communicator.rank() == 0) {
        deleteUnfinished();
      }
      // After the deletion, since the first rank to throw ends the run.
      String reason =
          communicator
              .allGatherObject(failure == null ? "" : String.valueOf(failure.getMessage()))
              .get(first[0]);
      throw new GradringException(
          "Rank %d cannot save a checkpoint in %s: %s. Earlier checkpoints are kept; a save needs room beside the last two"
              .formatted(first[0], folder.root(), reason),
          failure);
    }
  }

  private void deleteUnfinished() {
    try {
      folder.delete(entry);
    } catch (IOException | FSError e) {
      LOG.warn("Cannot delete the unfinished checkpoint {}", folder.folder(entry), e);
    }
  }
}
