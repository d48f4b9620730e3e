package io.gradring.ml.family.perceptron;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The perceptron's gradient against finite differences of a loss that a plain loop computes. */
class GradientIT {
  private static final int[] LAYERS = {5, 7, 4, 3};
  private static final int ROWS = 11;
  private static final double[] FEATURES =
      new Random(1).doubles((long) ROWS * LAYERS[0], -2, 2).toArray();
  private static final int[] LABELS = new Random(2).ints(ROWS, 0, 3).toArray();
  private static final double[] WEIGHTS =
      new Random(3).doubles(6 * 7 + 8 * 4 + 5 * 3, -1, 1).toArray();

  @ParameterizedTest
  @CsvSource({
    "false, FLOAT64, 1e-8",
    "false, FLOAT32, 1e-6",
    "true, FLOAT64, 1e-8",
    "true, FLOAT32, 1e-6"
  })
  void isTheSameOnOneTwoAndThreeWorkers(boolean onNccl, DataType type, double tolerance) {
    if (onNccl) {
      Simulation.need();
    }
    double[] slopes = new double[WEIGHTS.length];
    Arrays.setAll(slopes, i -> (meanLoss(i, 1e-5) - meanLoss(i, -1e-5)) / 2e-5);
    for (int workers = 1; workers <= 3; workers++) {
      ThreadRanks ranks = onNccl ? new ThreadRanks().onNccl("") : new ThreadRanks();
      assertThat(ranks.run(workers, comm -> gradient(comm, type)))
          .allSatisfy(gradient -> assertThat(gradient).containsExactly(slopes, within(tolerance)));
    }
  }

  private static double[] gradient(InternalCommunicator comm, DataType type) {
    int first = ROWS * comm.rank() / comm.size();
    int rows = ROWS * (comm.rank() + 1) / comm.size() - first;
    Tensor features = comm.tensor(type, FEATURES.length);
    Tensor labels = comm.tensor(type, ROWS);
    features.copyFrom(FEATURES);
    labels.copyFrom(LABELS);
    Tensor weights = comm.tensor(type, WEIGHTS.length);
    Tensor slopes = comm.tensor(type, WEIGHTS.length);
    weights.copyFrom(WEIGHTS);
    Perceptron model = new Perceptron(comm, LAYERS, weights, slopes, rows, false);
    Tensor ones = comm.tensor(type, rows);
    comm.kernels().fill(ones, 1);
    DeviceChunk chunk =
        new DeviceChunk(
            labels.slice(first, rows),
            ones,
            features.slice((long) first * LAYERS[0], (long) rows * LAYERS[0]),
            null);
    model.evaluate(chunk, 1.0 / ROWS, comm.tensor(DataType.FLOAT64, 1));
    model.differentiate(chunk, 0, done -> {});
    comm.allReduce(slopes, Op.SUM);
    double[] gradient = new double[WEIGHTS.length];
    slopes.copyTo(gradient);
    return gradient;
  }

  private static double meanLoss(int nudged, double nudge) {
    double[] weights = WEIGHTS.clone();
    weights[nudged] += nudge;
    double loss = 0;
    for (int row = 0; row < ROWS; row++) {
      double[] values = Arrays.copyOfRange(FEATURES, row * LAYERS[0], (row + 1) * LAYERS[0]);
      for (int layer = 1, at = 0; layer < LAYERS.length; layer++) {
        double[] next = new double[LAYERS[layer]];
        for (int in = 0; in <= values.length; in++) {
          for (int out = 0; out < next.length; out++) {
            next[out] += (in < values.length ? values[in] : 1) * weights[at++];
          }
        }
        values =
            layer == LAYERS.length - 1
                ? next
                : Arrays.stream(next).map(z -> 1 / (1 + Math.exp(-z))).toArray();
      }
      loss += Math.log(Arrays.stream(values).map(Math::exp).sum()) - values[LABELS[row]];
    }
    return loss / ROWS;
  }
}
