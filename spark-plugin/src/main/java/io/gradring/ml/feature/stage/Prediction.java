package io.gradring.ml.feature.stage;

import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.linalg.DenseVector;
import java.util.HashMap;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import java.util.Map;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.jspecify.annotations.Nullable;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.linalg.Vector;
import io.gradring.ml.rows.input.VectorStruct;
import org.apache.spark.sql.functions;

/** The outputs of MLlib's classifiers, from the models' own methods. */
public final class Prediction {
  private enum Output {
    RAW,
    PROBABILITY,
    CLASS
  }

  private Prediction() {}

  /** By output column. Empty for any other stage. */
  @SuppressWarnings("unchecked") // These models take vectors.
  public static Map<String, ColumnFunction> functions(Transformer stage) {
    if (!(stage instanceof LogisticRegressionModel
        || stage instanceof LinearSVCModel
        || stage instanceof MultilayerPerceptronClassificationModel)) {
      return Map.of();
    }
    ClassificationModel<Vector, ?> model = (ClassificationModel<Vector, ?>) stage;
    if (model.getRawPredictionCol().isEmpty()) {
      // MLlib then derives the other columns in another way.
      return Map.of();
    }
    Map<String, ColumnFunction> functions = new HashMap<>();
    functions.put(model.getRawPredictionCol(), new OfModel(model, Output.RAW));
    functions.put(model.getPredictionCol(), new OfModel(model, Output.CLASS));
    if (model instanceof ProbabilisticClassificationModel<Vector, ?> classifier) {
      functions.put(classifier.getProbabilityCol(), new OfModel(model, Output.PROBABILITY));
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
      InternalRow struct = (InternalRow) value;
      int size = VectorStruct.size(struct);
      if (output == Output.RAW && size != model.numFeatures()) {
        return null;
      }
      ArrayData indices = VectorStruct.indices(struct);
      double[] values = VectorStruct.values(struct).toDoubleArray();
      Vector vector =
          indices == null
              ? new DenseVector(values)
              : new SparseVector(size, indices.toIntArray(), values);
      return switch (output) {
        case RAW -> dense(model.predictRaw(vector));
        case PROBABILITY ->
            dense(((ProbabilisticClassificationModel<Vector, ?>) model).raw2probability(vector));
        case CLASS -> model.raw2prediction(vector);
      };
    }

    private static InternalRow dense(Vector vector) {
      return VectorStruct.of(vector.size(), null, vector.toArray(), vector.size());
    }
  }
}
