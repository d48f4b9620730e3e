package io.gradring.ml.perceptron;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;

/**
 * Cuts each rank's rows into as many batches as every other rank's, in an order drawn for each
 * epoch. A batch depends on the seed and the step alone, so training can resume anywhere.
 */
final class Batches {
  private final Kernels kernels;
  private final Examples all;

  private final long seed;
  private final long perEpoch;
  private final Tensor order;
  private final Examples batch;
  private long orderedEpoch = -1;

  Batches(Communicator communicator, Examples all, Recipe recipe) {
    this.kernels = Kernels.of(communicator);
    this.all = all;
    long[] rows = {all.rows()};
    communicator.allReduce(rows, Op.SUM);
    this.seed = recipe.seed() * 1_000_003 + communicator.rank();
    this.perEpoch = (rows[0] + recipe.batchSize() - 1) / recipe.batchSize();
    this.order = communicator.tensor(DataType.INT32, all.rows());
    this.batch = Examples.allocate(communicator, mostRows(), all.columns());
  }

  long perEpoch() {
    return perEpoch;
  }

  /** The most rows in one of this rank's batches. */
  int mostRows() {
    return (int) (all.rows() / perEpoch + 1);
  }

  /** Valid until the next call. */
  Examples batch(long step) {
    if (step / perEpoch != orderedEpoch) {
      orderedEpoch = step / perEpoch;
      int[] shuffled = IntStream.range(0, all.rows()).toArray();
      ArrayUtils.shuffle(shuffled, new Random(seed * 1_000_003 + orderedEpoch));
      order.copyFrom(shuffled);
    }
    long first = boundary(all.rows(), step % perEpoch);
    Examples chosen = batch.slice(0, (int) (boundary(all.rows(), step % perEpoch + 1) - first));
    Tensor indices = order.slice(first, chosen.rows());
    kernels.gatherRows(all.features(), all.columns(), indices, chosen.features());
    kernels.gatherRows(all.labels(), 1, indices, chosen.labels());
    return chosen;
  }

  private long boundary(long rows, long stepInEpoch) {
    return rows * stepInEpoch / perEpoch;
  }
}
