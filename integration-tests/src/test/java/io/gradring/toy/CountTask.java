package io.gradring.toy;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
import io.gradring.ml.score.Predictor;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.apache.spark.ml.linalg.Vectors;

/** Sums the features of one class in each step, on the host. */
record CountTask(double smoothing) implements FitTask<CountTask.Logs> {
  /** The classes that ranks of this JVM have summed, which shows what a resumed fit was spared. */
  static final AtomicInteger STEPS = new AtomicInteger();

  /** The logarithms of the classes' probabilities, and of the features' in each class. */
  @SuppressWarnings("ArrayRecordComponent")
  record Logs(double[] priors, double[] features) {}

  record MostLikely() implements Predictor<Logs> {
    @Override
    public Function<DeviceChunk, double[]> scorer(
        InternalCommunicator communicator, PackedRows rows, int features, Logs model) {
      int classes = model.priors.length;
      return chunk -> {
        double[] values = Tensors.toDoubles(chunk.values());
        double[] scores = new double[chunk.rows() * classes];
        for (int at = 0; at < scores.length; at++) {
          scores[at] = model.priors[at % classes];
          for (int j = 0; j < features; j++) {
            scores[at] +=
                values[at / classes * features + j] * model.features[at % classes * features + j];
          }
        }
        return scores;
      };
    }

    @Override
    public double prediction(double[] rawScores) {
      return Vectors.dense(rawScores).argmax();
    }
  }

  @Override
  public RowForm rowForm() {
    return new RowForm(new Labels(10, "it is a toy"), 1, DataType.FLOAT64, false, false);
  }

  @Override
  public Workload workload(InputSize input) {
    return Workload.perFeature(input, 1);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns, summary.classWeights().length, "classes");
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {}

  @Override
  public Logs run(FitContext context) {
    double[] weights = context.summary().classWeights();
    int columns = context.summary().columns();
    Tensor logs = context.communicator().tensor(DataType.FLOAT64, (long) weights.length * columns);
    FitRecorder recorder = context.recorder();
    for (long label = recorder.resume(state -> state.shared("logs", logs));
        label < weights.length;
        label++) {
      STEPS.incrementAndGet();
      logs.slice(label * columns, columns).copyFrom(smoothedLogs(sum(context, label)));
      if (recorder.savesAt(label + 1, 2)) {
        recorder.save(label + 1);
      }
    }
    return new Logs(smoothedLogs(weights), Tensors.toDoubles(logs));
  }

  private static double[] sum(FitContext context, long label) {
    double[] sums = new double[context.summary().columns()];
    for (int index = 0; index < context.rows().chunks(); index++) {
      DeviceChunk chunk = context.rows().chunk(index);
      double[] labels = Tensors.toDoubles(chunk.labels());
      double[] values = Tensors.toDoubles(chunk.values());
      for (int at = 0; at < values.length; at++) {
        sums[at % sums.length] += (long) labels[at / sums.length] == label ? values[at] : 0;
      }
    }
    context.communicator().allReduce(sums, Op.SUM);
    return sums;
  }

  private double[] smoothedLogs(double[] counts) {
    double total = Arrays.stream(counts).sum() + smoothing * counts.length;
    return Arrays.stream(counts).map(count -> Math.log((count + smoothing) / total)).toArray();
  }
}
