package io.gradring.ml.score;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.function.Function;

/** How the ranks score the models of one setting. */
public record Scoring<M>(Predictor<M> predictor, Metric metric) implements Serializable {
  /** Scores rank 0's model on all ranks' rows. This is a collective call. */
  public double score(InternalCommunicator communicator, PackedRows stored, int features, M model)
      throws BadInputException {
    PackedRows rows = stored.asFloat64();
    Metric.Sums sums = metric.start(predictor, Math.toIntExact(rows.count()));
    Runnable closeTensors = communicator.tensorScope();
    Function<DeviceChunk, double[]> scorer = predictor.scorer(communicator, rows, features, model);
    for (int index = 0; index < rows.chunks(); index++) {
      DeviceChunk chunk = rows.chunk(index);
      add(chunk, scorer.apply(chunk), sums);
    }
    closeTensors.run();
    return sums.merge(communicator);
  }

  private static void add(DeviceChunk chunk, double[] rawScores, Metric.Sums sums) {
    double[] labels = Tensors.toDoubles(chunk.labels());
    double[] weights = Tensors.toDoubles(chunk.scoreWeights());
    double[] ofRow = new double[rawScores.length / Math.max(1, labels.length)];
    for (int row = 0; row < labels.length; row++) {
      System.arraycopy(rawScores, row * ofRow.length, ofRow, 0, ofRow.length);
      sums.add(ofRow, labels[row], weights.length == 0 ? 1 : weights[row]);
    }
  }
}
