package io.gradring.ml.family.tree;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.score.FlatTrees;
import io.gradring.ml.score.Predictor;
import java.util.function.Function;

/** The raw scores of trees are the {@code rawPrediction} of MLlib's model, or its prediction. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record TreePredictor(FlatTrees.Output output, double[] thresholds) implements Predictor<Ensemble> {
  /** Every rank has the same trees. */
  @Override
  public Function<DeviceChunk, double[]> scorer(
      InternalCommunicator communicator, PackedRows rows, int features, Ensemble model) {
    FlatTrees trees = new FlatTrees(model.roots(), model.weights(), output, features);
    return chunk -> trees.score(chunk.toHeap(features));
  }

  @Override
  public double prediction(double[] rawScores) {
    if (!output.classifies()) {
      return rawScores[0];
    }
    int best = 0;
    double largest = Double.NEGATIVE_INFINITY;
    for (int label = 0; label < rawScores.length; label++) {
      double score =
          thresholds.length == 0
              ? rawScores[label]
              : probability(rawScores, label) / thresholds[label];
      if (score > largest) {
        largest = score;
        best = label;
      }
    }
    return best;
  }

  @Override
  public double probability(double[] rawScores, int label) {
    if (!output.classifies() || label >= rawScores.length) {
      return Double.NaN;
    } else if (output == FlatTrees.Output.MARGINS) {
      double ofZero = 1 / (1 + Math.exp(-2 * rawScores[0]));
      return label == 0 ? ofZero : 1 - ofZero;
    }
    double sum = 0;
    for (double score : rawScores) {
      sum += score;
    }
    return rawScores[label] / sum;
  }
}
