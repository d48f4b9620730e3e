package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;
import scala.Function1;

/** One of MLlib's own functions of a vector, called without Spark's conversions on both sides. */
public record VectorUdf(Function1<Object, Object> function, boolean givesVector)
    implements ColumnFunction {
  @Override
  public @Nullable Object apply(@Nullable Object value) {
    return null;
  }

  @Override
  public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
    VectorBuffer from = row.vector(inputs[0]);
    VectorBuffer to = givesVector ? row.vector(output) : null;
    return () -> {
      Object result = from.isNull ? null : resultOf(from);
      if (to == null && result instanceof Double number) {
        row.numbers[output] = number;
        return true;
      } else if (to != null && result instanceof Vector vector) {
        to.copyOf(vector);
        return true;
      }
      return false;
    };
  }

  private @Nullable Object resultOf(VectorBuffer vector) {
    try {
      return function.apply(vector.toVector());
    } catch (RuntimeException e) {
      // Spark calls it again, and gives the error in its own words.
      return null;
    }
  }
}
