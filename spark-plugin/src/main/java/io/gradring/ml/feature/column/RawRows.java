package io.gradring.ml.feature.column;

import java.util.ArrayList;
import org.apache.commons.lang3.ArrayUtils;
import io.gradring.ml.rows.input.BadInputException;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import io.gradring.spark.rpc.ClassTags;
import io.gradring.Communicator;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.storage.TempLocalBlockId;
import java.util.UUID;

/**
 * Owns a rank's raw rows. They are blocks in Spark's storage, which so spills and encrypts them as
 * it does a cache.
 */
public final class RawRows implements AutoCloseable {
  private final BlockManager storage = SparkEnv.get().blockManager();
  private final List<BlockId> blocks = new ArrayList<>();
  private final int[] numberSlots;
  private final int[] textSlots;
  private final VectorBuffer[] vectors;
  private final RowValues row;
  private int dropped;

  public RawRows(RawLayout layout) {
    row = new RowValues(layout.slots());
    numberSlots = layout.numbers().stream().mapToInt(RawLayout.Source::slot).toArray();
    textSlots = layout.texts().stream().mapToInt(RawLayout.Source::slot).toArray();
    vectors =
        layout.vectors().stream()
            .map(source -> row.vector(source.slot()))
            .toArray(VectorBuffer[]::new);
  }

  /** This is a collective call. */
  public void load(Communicator communicator, Iterator<Object[]> batches) throws BadInputException {
    String problem = "";
    try {
      while (batches.hasNext()) {
        RawBatch batch = recode(RawBatch.fromArrays(batches.next()));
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

  RowValues row() {
    return row;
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

  /** Makes a row of the batch the current one. */
  void select(RawBatch batch, int index) {
    double[] numbers = row.numbers;
    long[] bits = batch.numbers();
    for (int column = 0, at = index * numberSlots.length; column < numberSlots.length; column++) {
      numbers[numberSlots[column]] = Double.longBitsToDouble(bits[at + column]);
    }
    for (int column = 0, at = index * textSlots.length; column < textSlots.length; column++) {
      int code = batch.codes()[at + column];
      numbers[textSlots[column]] = code < 0 ? RowValues.NULL : code;
    }
    for (int column = 0, at = 2 * index * vectors.length; column < vectors.length; column++) {
      fill(vectors[column], (int[]) batch.vectors()[at++], (double[]) batch.vectors()[at++]);
    }
  }

  private static void fill(VectorBuffer vector, int @Nullable [] indices, double @Nullable [] values) {
    if (values == null) {
      vector.isNull = true;
      return;
    }
    int count = values.length;
    vector.shape(indices == null ? count : indices[count], count, indices == null);
    System.arraycopy(values, 0, vector.values, 0, count);
    if (indices != null) {
      System.arraycopy(indices, 0, vector.indices, 0, count);
    }
  }

  /** From the batch's own codes to those of this rank's dictionaries. */
  private RawBatch recode(RawBatch batch) throws BadInputException {
    int[] codes = batch.codes().clone();
    for (int column = 0; column < textSlots.length; column++) {
      Dictionary<String> dictionary = row.dictionary(textSlots[column]);
      String[] texts = (String[]) batch.texts()[column];
      int[] own = new int[texts.length];
      for (int code = 0; code < texts.length; code++) {
        own[code] = dictionary.code(texts[code]);
      }
      for (int at = column; at < codes.length; at += textSlots.length) {
        codes[at] = codes[at] < 0 ? -1 : own[codes[at]];
      }
    }
    return new RawBatch(batch.groups(), batch.numbers(), codes, new Object[0], batch.vectors());
  }
}
