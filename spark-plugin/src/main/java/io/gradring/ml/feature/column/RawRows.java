package io.gradring.ml.feature.column;

import io.gradring.Communicator;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.spark.rpc.ClassTags;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.storage.TempLocalBlockId;

/**
 * Owns a rank's raw rows. They are blocks in Spark's storage, which so spills and encrypts them as
 * it does a cache.
 */
public final class RawRows implements AutoCloseable {
  private final BlockManager storage = SparkEnv.get().blockManager();
  private final List<BlockId> blocks = new ArrayList<>();
  private final RawCursor cursor;
  private int dropped;

  public RawRows(RawLayout layout) {
    cursor = new RawCursor(layout, new Dictionary.Quota());
  }

  /** This is a collective call. */
  public void load(Communicator communicator, Iterator<Object[]> batches) throws BadInputException {
    String problem = "";
    try {
      while (batches.hasNext()) {
        RawBatch batch = cursor.recode(RawBatch.fromArrays(batches.next()));
        if (ArrayUtils.contains(batch.groups(), -1)) {
          throw new BadInputException("a row has a number that is no fold's");
        }
        BlockId id = new TempLocalBlockId(UUID.randomUUID());
        blocks.add(id);
        storage.putSingle(
            id, batch.toArrays(), StorageLevel.MEMORY_AND_DISK(), false, ClassTags.erased());
      }
    } catch (BadInputException bad) {
      problem = String.valueOf(bad.getMessage());
    }
    BadInputException.agree(communicator, problem);
  }

  @Override
  public void close() {
    dropBefore(blocks.size());
  }

  RawCursor cursor() {
    return cursor;
  }

  int batches() {
    return blocks.size();
  }

  RawBatch batch(int index) {
    var values = storage.getLocalValues(blocks.get(index)).get().data();
    RawBatch batch = RawBatch.fromArrays((Object[]) values.next());
    // Spark unlocks the block when its iterator ends.
    values.size();
    return batch;
  }

  /** Frees the batches that nothing will read again. */
  void dropBefore(int end) {
    while (dropped < end) {
      storage.removeBlock(blocks.get(dropped++), false);
    }
  }
}
