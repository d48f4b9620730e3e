package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.run.task.FitContext;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;

/**
 * Cuts each rank's rows into as many batches as every other rank's, in an order drawn for each
 * epoch. A batch depends on the seed and the step alone, so training can resume anywhere.
 *
 * <p>Rows are shuffled in a window. If that cannot hold them all, chunks pass through it in random
 * order.
 */
final class MiniBatches {
  private final Kernels kernels;
  private final PackedRows rows;
  private final int columns;
  private final long seed;
  private final long perEpoch;
  private final long count;
  private final long[] allCounts;
  private final int capacity;
  private final DeviceChunk window;
  private final DeviceChunk batch;
  private final DeviceTensor order;
  private int[] chunkOrder = new int[0];
  private Random random = new Random(0);
  private long epoch = -1;
  private int nextChunk;

  /** The window holds the rows from {@code start} to {@code end} of the epoch's order. */
  private long start;

  private long end;

  /** This is a collective call. */
  MiniBatches(FitContext context, PackedRows rows, int batchSize, long seed) {
    InternalCommunicator communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.rows = rows;
    this.columns = context.summary().columns();
    this.seed = seed * 1_000_003 + communicator.rank();
    this.perEpoch = (context.summary().rows() + batchSize - 1) / batchSize;
    this.count = rows.count();
    this.allCounts = new long[communicator.size()];
    allCounts[communicator.rank()] = count;
    communicator.allReduce(allCounts, Op.SUM);
    // A row of the window has its features, a label, a weight and a place in the order.
    long rowBytes = (columns + 3L) * Float.BYTES;
    long affordable =
        Math.min(context.rows().reserveCopy(count * rowBytes) / rowBytes, Integer.MAX_VALUE / 2);
    this.capacity = (int) Math.min(count, Math.max(affordable, rows.maxRowsInChunk()));
    this.window = allocate(communicator, capacity);
    this.batch = allocate(communicator, maxRows());
    this.order = communicator.tensor(DataType.INT32, capacity);
  }

  PackedRows rows() {
    return rows;
  }

  long perEpoch() {
    return perEpoch;
  }

  /** The most rows in one of this rank's batches. */
  int maxRows() {
    return (int) (count / perEpoch + 1);
  }

  /** The rows in all ranks' batches of a step. */
  long allRows(long step) {
    long rowsOfStep = 0;
    for (long ofRank : allCounts) {
      rowsOfStep += boundary(ofRank, step % perEpoch + 1) - boundary(ofRank, step % perEpoch);
    }
    return rowsOfStep;
  }

  /** Valid until the next call. */
  DeviceChunk batch(long step) {
    long first = boundary(count, step % perEpoch);
    if (step / perEpoch != epoch || first < start) {
      beginEpoch(step / perEpoch);
    }
    long last = boundary(count, step % perEpoch + 1);
    for (long at = first; at < last; ) {
      while (at >= end) {
        advanceWindow();
      }
      DeviceChunk part = slice(batch, columns, at - first, Math.min(last, end) - at);
      Tensor indices = order.slice(at - start, part.rows());
      kernels.gatherRows(window.values(), columns, indices, part.values());
      kernels.gatherRows(window.labels(), 1, indices, part.labels());
      kernels.gatherRows(window.weights(), 1, indices, part.weights());
      at += part.rows();
    }
    return slice(batch, columns, 0, last - first);
  }

  private void beginEpoch(long next) {
    boolean filled = epoch >= 0 && capacity == count;
    epoch = next;
    random = new Random(seed * 1_000_003 + epoch);
    if (filled) {
      shuffleWindow();
      return;
    }
    chunkOrder = IntStream.range(0, rows.chunks()).toArray();
    if (capacity < count) {
      ArrayUtils.shuffle(chunkOrder, random);
    }
    nextChunk = 0;
    end = 0;
  }

  private void advanceWindow() {
    start = end;
    while (nextChunk < chunkOrder.length
        && end - start + rows.rowsIn(chunkOrder[nextChunk]) <= capacity) {
      DeviceChunk chunk = rows.chunk(chunkOrder[nextChunk++]);
      DeviceChunk place = slice(window, columns, end - start, chunk.rows());
      kernels.copy(chunk.values(), place.values());
      kernels.copy(chunk.labels(), place.labels());
      kernels.copy(chunk.weights(), place.weights());
      end += chunk.rows();
    }
    shuffleWindow();
  }

  private void shuffleWindow() {
    int[] shuffled = IntStream.range(0, (int) (end - start)).toArray();
    ArrayUtils.shuffle(shuffled, random);
    order.slice(0, shuffled.length).queueCopyFrom(shuffled);
  }

  private long boundary(long ofRank, long stepInEpoch) {
    return ofRank / perEpoch * stepInEpoch + ofRank % perEpoch * stepInEpoch / perEpoch;
  }

  private DeviceChunk allocate(InternalCommunicator communicator, int length) {
    return new DeviceChunk(
        communicator.tensor(DataType.FLOAT32, length),
        communicator.tensor(DataType.FLOAT32, length),
        communicator.tensor(DataType.FLOAT32, (long) length * columns),
        null);
  }

  /** Some rows of a dense chunk. */
  static DeviceChunk slice(DeviceChunk chunk, int columns, long first, long length) {
    return new DeviceChunk(
        chunk.labels().slice(first, length),
        chunk.weights().slice(first, length),
        chunk.values().slice(first * columns, length * columns),
        null);
  }
}
