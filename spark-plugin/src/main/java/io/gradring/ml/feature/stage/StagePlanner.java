package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.rows.input.BadInputException;
import java.util.List;
import org.apache.spark.ml.Transformer;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;

/** What a stage adds its steps to. */
public interface StagePlanner {
  /** Makes a stage's model of what the ranks have learnt. */
  interface ModelMaker {
    Transformer model(Fitted[] fitted, SparkSession spark) throws BadInputException;
  }

  /** The stage's input columns, in order. */
  List<PlannedColumn> inputs();

  int newSlot();

  void add(Step step);

  /** Declares the stage's output column at this position, and returns its slot. */
  int output(int position, DataType type, Categories categories);
}
