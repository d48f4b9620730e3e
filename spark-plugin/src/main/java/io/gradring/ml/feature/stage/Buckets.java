package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.feature.Bucketizer;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;

/** MLlib's {@code Bucketizer}, for one column. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Buckets(double[] splits, boolean keeps) implements ColumnFunction {
  public static StagePlanner.ModelMaker plan(Bucketizer stage, StagePlanner planner) {
    List<PlannedColumn> inputs = planner.inputs();
    if (stage.getHandleInvalid().equals("skip")) {
      planner.add(DropIncomplete.of(inputs));
    }
    for (int i = 0; i < inputs.size(); i++) {
      Buckets buckets = function(stage, i);
      Categories categories = new Categories(Step.NO_SLOT, buckets.splits.length - 1);
      int output = planner.output(i, DataTypes.DoubleType, categories);
      planner.add(new FixedMapping(new int[] {inputs.get(i).slot()}, buckets, output));
    }
    return (fitted, spark) -> stage;
  }

  public static Buckets function(Bucketizer stage, int column) {
    return new Buckets(
        stage.isSet(stage.inputCols()) ? stage.getSplitsArray()[column] : stage.getSplits(),
        stage.getHandleInvalid().equals("keep"));
  }

  @Override
  public @Nullable Object apply(@Nullable Object value) {
    int bucket = value == null ? -1 : bucket((Double) value);
    return bucket < 0 ? null : (double) bucket;
  }

  @Override
  public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
    return () -> {
      double value = row.numbers[inputs[0]];
      row.numbers[output] = RowValues.isNull(value) ? value : bucket(value);
      if (row.numbers[output] < 0) {
        throw new BadInputException("a Bucketizer has no bucket for " + value);
      }
      return true;
    };
  }

  /** Negative for an error. */
  private int bucket(double value) {
    int last = splits.length - 1;
    if (Double.isNaN(value)) {
      return keeps ? last : -1;
    } else if (value >= splits[last]) {
      return value == splits[last] ? last - 1 : -1;
    }
    int found = Arrays.binarySearch(splits, value);
    return found >= 0 ? found : -found - 2;
  }
}
