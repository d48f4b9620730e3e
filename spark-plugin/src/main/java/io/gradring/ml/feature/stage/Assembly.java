package io.gradring.ml.feature.stage;

import java.util.Arrays;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Fitted;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.InternalRow;
import java.util.List;
import org.jspecify.annotations.Nullable;
import io.gradring.ml.feature.column.RowValues;
import org.apache.spark.ml.linalg.SQLDataTypes;
import io.gradring.ml.feature.column.Step;
import org.apache.spark.ml.feature.VectorAssembler;
import io.gradring.ml.feature.column.VectorBuffer;

/** MLlib's {@code VectorAssembler}. */
public record Assembly(boolean keeps) implements ColumnFunction {
  public static StagePlanner.ModelMaker plan(VectorAssembler stage, StagePlanner planner) {
    List<PlannedColumn> inputs = planner.inputs();
    if (stage.getHandleInvalid().equals("skip")) {
      planner.add(DropIncomplete.of(inputs));
    }
    planner.add(
        new Assemble(
            inputs.stream().mapToInt(PlannedColumn::slot).toArray(),
            function(stage),
            planner.output(0, SQLDataTypes.VectorType(), Categories.UNKNOWN)));
    return (fitted, spark) -> stage;
  }

  public static Assembly function(VectorAssembler stage) {
    return new Assembly(stage.getHandleInvalid().equals("keep"));
  }

  /** MLlib's function takes its columns as one struct of doubles and vectors. */
  @Override
  public @Nullable Object apply(@Nullable Object struct) {
    if (!(struct instanceof GenericInternalRow fields)) {
      return null;
    }
    Scratch scratch = Scratch.get();
    VectorBuffer vector = scratch.output();
    vector.clear(0);
    for (Object field : fields.values()) {
      if (field instanceof Double number && (keeps || !number.isNaN())) {
        vector.append(number);
      } else if (field instanceof InternalRow part) {
        scratch.input().read(part);
        vector.append(scratch.input());
      } else {
        return null;
      }
    }
    vector.compress();
    return vector.toStruct();
  }

  @Override
  public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
    @Nullable VectorBuffer[] parts = new VectorBuffer[inputs.length];
    Arrays.setAll(parts, i -> row.hasVector(inputs[i]) ? row.vector(inputs[i]) : null);
    double[] numbers = row.numbers;
    VectorBuffer vector = row.vector(output);
    return () -> {
      vector.clear(0);
      for (int i = 0; i < inputs.length; i++) {
        VectorBuffer part = parts[i];
        if (part == null && (keeps || !Double.isNaN(numbers[inputs[i]]))) {
          vector.append(RowValues.isNull(numbers[inputs[i]]) ? Double.NaN : numbers[inputs[i]]);
        } else if (part != null && !part.isNull) {
          vector.append(part);
        } else {
          throw new BadInputException("a VectorAssembler meets a null or NaN");
        }
      }
      vector.compress();
      return true;
    };
  }

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Assemble(int[] inputs, Assembly assembly, int output) implements Step.Mapping {
    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      return assembly.bind(row, inputs, output);
    }
  }
}
