package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.VectorStruct;
import io.gradring.ml.score.FlatTrees;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** The raw prediction of one of MLlib's classifiers of trees, or the prediction of a regression. */
final class TreeScores implements ColumnFunction {
  private static final long serialVersionUID = 1;

  private final PredictionModel<?, ?> model;
  private final boolean classifies;
  private transient volatile @Nullable FlatTrees flattened;

  TreeScores(PredictionModel<?, ?> model, boolean classifies) {
    this.model = model;
    this.classifies = classifies;
  }

  @Override
  public @Nullable Object apply(@Nullable Object value) {
    if (value == null) {
      return null;
    }
    VectorBuffer vector = Scratch.get().output();
    vector.read((InternalRow) value);
    if (vector.size != model.numFeatures()) {
      return null;
    }
    double[] scores = scores(vector);
    return classifies ? VectorStruct.of(scores.length, null, scores, scores.length) : scores[0];
  }

  @Override
  public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
    VectorBuffer from = row.vector(inputs[0]);
    VectorBuffer to = classifies ? row.vector(output) : null;
    return () -> {
      if (from.isNull || from.size != model.numFeatures()) {
        throw new BadInputException("a model meets a null, or a vector of another size");
      } else if (to == null) {
        row.numbers[output] = scores(from)[0];
      } else {
        to.copyOf(Vectors.dense(scores(from)));
      }
      return true;
    };
  }

  private double[] scores(VectorBuffer vector) {
    FlatTrees trees = flattened;
    if (trees == null) {
      trees = FlatTrees.of(model);
      flattened = trees;
    }
    return trees.score(vector.isDense ? null : vector.indices, vector.values, vector.count);
  }
}
