package io.gradring.ml.feature.stage;

import static io.gradring.ml.feature.stage.VectorStatistics.DEVIATION;
import static io.gradring.ml.feature.stage.VectorStatistics.MAX;
import static io.gradring.ml.feature.stage.VectorStatistics.MEAN;
import static io.gradring.ml.feature.stage.VectorStatistics.MIN;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.feature.MaxAbsScaler;
import org.apache.spark.ml.feature.MaxAbsScalerModel;
import org.apache.spark.ml.feature.MinMaxScaler;
import org.apache.spark.ml.feature.MinMaxScalerModel;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** MLlib's three scalers, each with the arithmetic of its model. */
public final class Scaling {
  private interface VectorMap extends ColumnFunction {
    int size();

    void scale(VectorBuffer vector);

    @Override
    default @Nullable Object apply(@Nullable Object value) {
      if (value == null) {
        return null;
      }
      VectorBuffer vector = Scratch.get().output();
      vector.read((InternalRow) value);
      if (vector.size != size()) {
        return null;
      }
      scale(vector);
      return vector.toStruct();
    }

    @Override
    default Step.RowOperation bind(RowValues row, int[] inputs, int output) {
      VectorBuffer from = row.vector(inputs[0]);
      VectorBuffer to = row.vector(output);
      return () -> {
        if (from.isNull || from.size != size()) {
          throw new BadInputException("a scaler meets a null, or vectors of different sizes");
        }
        to.copyOf(from);
        scale(to);
        return true;
      };
    }
  }

  /** A scaler's parameters. */
  private interface Scaler extends Serializable {
    VectorMap fitted(double[][] statistics);
  }

  private Scaling() {}

  public static StagePlanner.ModelMaker plan(StandardScaler stage, StagePlanner planner) {
    int slot = plan(new Standard(stage.getWithMean(), stage.getWithStd()), planner);
    return (fitted, spark) ->
        new StandardScalerModel(
            stage.uid(),
            vector(fitted[slot].numbers()[DEVIATION]),
            vector(fitted[slot].numbers()[MEAN]));
  }

  public static StagePlanner.ModelMaker plan(MinMaxScaler stage, StagePlanner planner) {
    int slot = plan(new MinMax(stage.getMin(), stage.getMax()), planner);
    return (fitted, spark) ->
        new MinMaxScalerModel(
            stage.uid(), vector(fitted[slot].numbers()[MIN]), vector(fitted[slot].numbers()[MAX]));
  }

  public static StagePlanner.ModelMaker plan(MaxAbsScaler stage, StagePlanner planner) {
    int slot = plan(new MaxAbs(), planner);
    return (fitted, spark) ->
        new MaxAbsScalerModel(stage.uid(), vector(MaxAbs.largest(fitted[slot].numbers())));
  }

  public static ColumnFunction function(StandardScalerModel model) {
    return new Standard(model.getWithMean(), model.getWithStd())
        .of(model.mean().toArray(), model.std().toArray());
  }

  public static ColumnFunction function(MinMaxScalerModel model) {
    return new MinMax(model.getMin(), model.getMax())
        .of(model.originalMin().toArray(), model.originalMax().toArray());
  }

  public static ColumnFunction function(MaxAbsScalerModel model) {
    return MaxAbs.of(model.maxAbs().toArray());
  }

  /** Returns the slot of the statistics. */
  private static int plan(Scaler scaler, StagePlanner planner) {
    int input = planner.inputs().get(0).slot();
    int statistics = planner.newSlot();
    planner.add(new VectorStatistics(input, statistics));
    int output = planner.output(0, SQLDataTypes.VectorType(), Categories.UNKNOWN);
    planner.add(new Scale(input, scaler, statistics, output));
    return statistics;
  }

  private static Vector vector(double[] values) {
    return Vectors.dense(values).compressed();
  }

  private static double[] inverses(double[] values, double ofZero) {
    return Arrays.stream(values).map(value -> value == 0 ? ofZero : 1 / value).toArray();
  }

  private record Standard(boolean withMean, boolean withStd) implements Scaler {
    @Override
    public VectorMap fitted(double[][] statistics) {
      return of(statistics[MEAN], statistics[DEVIATION]);
    }

    VectorMap of(double[] means, double[] deviations) {
      return new Linear(
          withMean ? means : null,
          withStd ? inverses(deviations, 0) : Arrays.stream(means).map(any -> 1).toArray());
    }
  }

  private record MaxAbs() implements Scaler {
    static double[] largest(double[][] statistics) {
      double[] largest = new double[statistics[MIN].length];
      Arrays.setAll(
          largest, i -> Math.max(Math.abs(statistics[MIN][i]), Math.abs(statistics[MAX][i])));
      return largest;
    }

    static VectorMap of(double[] largest) {
      return new Linear(null, inverses(largest, 1));
    }

    @Override
    public VectorMap fitted(double[][] statistics) {
      return of(largest(statistics));
    }
  }

  private record MinMax(double low, double high) implements Scaler {
    @Override
    public VectorMap fitted(double[][] statistics) {
      return of(statistics[MIN], statistics[MAX]);
    }

    VectorMap of(double[] minima, double[] maxima) {
      double[] factors = new double[minima.length];
      Arrays.setAll(
          factors, i -> maxima[i] == minima[i] ? 0 : (high - low) / (maxima[i] - minima[i]));
      return new ToRange(minima, factors, low, (low + high) / 2);
    }
  }

  /** With no shifts, a sparse vector stays sparse. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Linear(double @Nullable [] shifts, double[] factors) implements VectorMap {
    @Override
    public int size() {
      return factors.length;
    }

    @Override
    public void scale(VectorBuffer vector) {
      if (shifts == null) {
        for (int entry = 0; entry < vector.count; entry++) {
          vector.values[entry] *= factors[vector.index(entry)];
        }
        return;
      }
      vector.makeDense();
      for (int index = 0; index < factors.length; index++) {
        vector.values[index] = (vector.values[index] - shifts[index]) * factors[index];
      }
    }
  }

  /** A constant element has the factor 0, and becomes the {@code middle}. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record ToRange(double[] minima, double[] factors, double low, double middle)
      implements VectorMap {
    @Override
    public int size() {
      return factors.length;
    }

    @Override
    public void scale(VectorBuffer vector) {
      vector.makeDense();
      double[] values = vector.values;
      for (int i = 0; i < factors.length; i++) {
        if (!Double.isNaN(values[i])) {
          values[i] = factors[i] == 0 ? middle : (values[i] - minima[i]) * factors[i] + low;
        }
      }
      vector.compress();
    }
  }

  private record Scale(int input, Scaler scaler, int statistics, int output)
      implements Step.Mapping {
    @Override
    public int[] inputs() {
      return new int[] {input, statistics};
    }

    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      return scaler.fitted(fitted[statistics].numbers()).bind(row, inputs(), output);
    }
  }
}
