package io.gradring.ml.score;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import java.io.Serializable;
import java.util.function.Function;

/**
 * How the ranks go from a family's model to the columns that MLlib's model would add to a row.
 *
 * @param <M> the numbers of the fitted model
 */
public interface Predictor<M> extends Serializable {
  /**
   * Takes rank 0's model. This is a collective call.
   *
   * @param features how many the rows had, before any were dropped
   * @return a function from a chunk of the rows to their raw scores, row after row
   */
  Function<DeviceChunk, double[]> scorer(
      InternalCommunicator communicator, PackedRows rows, int features, M model);

  double prediction(double[] rawScores);

  /** NaN where the model has none for this class. */
  default double probability(double[] rawScores, int label) {
    return Double.NaN;
  }
}
