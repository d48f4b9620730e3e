package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.VectorStruct;
import io.gradring.ml.score.FlatTrees;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;

/** The outputs of MLlib's classifiers and trees. */
public final class Prediction {
  private enum Output {
    RAW,
    PROBABILITY,
    CLASS
  }

  private Prediction() {}

  /** By output column. Empty for any other stage. */
  @SuppressWarnings("unchecked") // These models take vectors.
  public static Map<String, Supplier<ColumnFunction>> functions(Transformer stage) {
    FlatTrees.Output trees = FlatTrees.outputOf(stage).orElse(null);
    if (trees != null && !trees.classifies()) {
      PredictionModel<?, ?> regression = (PredictionModel<?, ?>) stage;
      return Map.of(regression.getPredictionCol(), () -> new TreeScores(regression, false));
    } else if (!(trees != null
        || stage instanceof LogisticRegressionModel
        || stage instanceof LinearSVCModel
        || stage instanceof MultilayerPerceptronClassificationModel)) {
      return Map.of();
    }
    ClassificationModel<Vector, ?> model = (ClassificationModel<Vector, ?>) stage;
    if (model.getRawPredictionCol().isEmpty()) {
      // MLlib then derives the other columns in another way.
      return Map.of();
    }
    Map<String, Supplier<ColumnFunction>> functions = new HashMap<>();
    functions.put(
        model.getRawPredictionCol(),
        () -> trees == null ? new OfModel(model, Output.RAW) : new TreeScores(model, true));
    functions.put(model.getPredictionCol(), () -> new OfModel(model, Output.CLASS));
    if (model instanceof ProbabilisticClassificationModel<Vector, ?> classifier) {
      functions.put(classifier.getProbabilityCol(), () -> new OfModel(model, Output.PROBABILITY));
    }
    return functions;
  }

  private record OfModel(ClassificationModel<Vector, ?> model, Output output)
      implements ColumnFunction {
    @Override
    public @Nullable Object apply(@Nullable Object value) {
      if (value == null) {
        return null;
      }
      VectorBuffer vector = Scratch.get().output();
      vector.read((InternalRow) value);
      if (!takes(vector)) {
        return null;
      } else if (output == Output.CLASS) {
        return model.raw2prediction(vector.toVector());
      }
      return VectorStruct.of(scores(vector));
    }

    @Override
    public Step.RowOperation bind(RowValues row, int[] inputs, int slot) {
      VectorBuffer from = row.vector(inputs[0]);
      VectorBuffer to = output == Output.CLASS ? null : row.vector(slot);
      return () -> {
        if (!takes(from)) {
          throw new BadInputException("a model meets a null, or a vector of another size");
        } else if (to == null) {
          row.numbers[slot] = model.raw2prediction(from.toVector());
        } else {
          to.copyOf(scores(from));
        }
        return true;
      };
    }

    private boolean takes(VectorBuffer vector) {
      return !vector.isNull && (output != Output.RAW || vector.size == model.numFeatures());
    }

    private Vector scores(VectorBuffer vector) {
      return output == Output.RAW
          ? model.predictRaw(vector.toVector())
          : ((ProbabilisticClassificationModel<Vector, ?>) model)
              .raw2probabilityInPlace(vector.toVector());
    }
  }
}
