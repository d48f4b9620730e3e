package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.jspecify.annotations.Nullable;

/** MLlib's {@code VectorAssembler}. */
public record Assembly(boolean keeps) implements ColumnFunction {
  public static StagePlanner.ModelMaker plan(VectorAssembler stage, StagePlanner planner) {
    List<PlannedColumn> inputs = planner.inputs();
    if (stage.getHandleInvalid().equals("skip")) {
      planner.add(DropIncomplete.of(inputs));
    }
    planner.add(
        new FixedMapping(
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
    vector.clear();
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
    // The numbers between two vectors are taken in one go.
    int[] positions =
        IntStream.range(0, inputs.length).filter(i -> row.hasVector(inputs[i])).toArray();
    VectorBuffer[] parts =
        Arrays.stream(positions).mapToObj(i -> row.vector(inputs[i])).toArray(VectorBuffer[]::new);
    VectorBuffer vector = row.vector(output);
    return () -> {
      vector.clear();
      for (int part = 0, from = 0; from < inputs.length; part++) {
        int to = part < parts.length ? positions[part] : inputs.length;
        boolean anyNaN = from < to && vector.append(row.numbers, inputs, from, to);
        if ((anyNaN && !keeps) || (part < parts.length && parts[part].isNull)) {
          throw new BadInputException("a VectorAssembler meets a null or NaN");
        } else if (part < parts.length) {
          vector.append(parts[part]);
        }
        from = to + 1;
      }
      vector.compress();
      return true;
    };
  }
}
