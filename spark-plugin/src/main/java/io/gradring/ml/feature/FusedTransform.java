package io.gradring.ml.feature;

import org.apache.spark.sql.catalyst.expressions.Alias;
import io.gradring.ml.feature.stage.Assembly;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.ml.feature.Bucketizer;
import io.gradring.ml.feature.stage.Buckets;
import io.gradring.ml.feature.stage.ColumnFunction;
import io.gradring.ml.param.CommonParams;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import java.util.HashMap;
import io.gradring.ml.feature.stage.Indexing;
import java.util.function.IntFunction;
import io.gradring.spark.driver.JarDistribution;
import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import java.util.Map;
import org.apache.spark.ml.feature.MaxAbsScalerModel;
import org.apache.spark.ml.feature.MinMaxScalerModel;
import io.gradring.ml.feature.stage.OneHot;
import org.apache.spark.ml.feature.OneHotEncoderModel;
import org.apache.spark.ml.PipelineStage;
import io.gradring.ml.feature.stage.Prediction;
import org.apache.spark.sql.Row;
import io.gradring.spark.slots.ScalaLists;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import io.gradring.ml.feature.stage.Scaling;
import io.gradring.spark.conf.SparkLinkage;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.functions;

import org.apache.spark.sql.catalyst.expressions.Attribute;
/**
 * Applies fitted stages. Each builds its own DataFrame, so the columns, metadata and filters are
 * MLlib's. Then {@link StageExpression}s take the place of the functions in its plan, and Spark
 * compiles them and the scan into one loop.
 */
public final class FusedTransform {
  private static final String MLLIB = "org.apache.spark.ml.";

  private FusedTransform() {}

  public static Dataset<Row> of(List<? extends Transformer> stages, Dataset<?> data) {
    return SparkLinkage.call("apply a pipeline", () -> apply(stages, data.toDF()));
  }

  static boolean isMllibs(PipelineStage stage) {
    return stage.getClass().getName().startsWith(MLLIB);
  }

  private static Dataset<Row> apply(List<? extends Transformer> stages, Dataset<Row> data) {
    Map<ExprId, Replacement> replacements = new HashMap<>();
    Dataset<Row> rows = data;
    for (Transformer stage : stages) {
      Map<String, ColumnFunction> functions = isMllibs(stage) ? functionsOf(stage) : Map.of();
      if (functions.isEmpty()) {
        // It may run a job, or keep its input.
        rows = stage.transform(replace(rows, replacements));
        replacements.clear();
        continue;
      }
      LogicalPlan input = rows.queryExecution().analyzed();
      rows = stage.transform(rows);
      LogicalPlan output = rows.queryExecution().analyzed();
      for (Attribute column : ScalaLists.<Attribute>call(output, "output")) {
        ColumnFunction function = functions.get(column.name());
        if (function != null && !input.outputSet().contains(column)) {
          replacements.put(
              column.exprId(), new Replacement(stage.getClass().getSimpleName(), function));
        }
      }
    }
    return replace(rows, replacements);
  }

  private record Replacement(String name, ColumnFunction function) {}

  /** By output column. Empty for a stage whose own functions stay. */
  private static Map<String, ColumnFunction> functionsOf(Transformer stage) {
    IntFunction<ColumnFunction> function;
    if (stage instanceof StringIndexerModel indexer) {
      function = column -> Indexing.function(indexer, column);
    } else if (stage instanceof OneHotEncoderModel encoder) {
      function = column -> OneHot.function(encoder, column);
    } else if (stage instanceof Bucketizer bucketizer) {
      function = column -> Buckets.function(bucketizer, column);
    } else if (stage instanceof VectorAssembler assembler) {
      function = column -> Assembly.function(assembler);
    } else if (stage instanceof StandardScalerModel scaler) {
      function = column -> Scaling.function(scaler);
    } else if (stage instanceof MinMaxScalerModel scaler) {
      function = column -> Scaling.function(scaler);
    } else if (stage instanceof MaxAbsScalerModel scaler) {
      function = column -> Scaling.function(scaler);
    } else {
      return Prediction.functions(stage);
    }
    List<String> outputs = new CommonParams(stage).outputs();
    Map<String, ColumnFunction> functions = new HashMap<>();
    for (int column = 0; column < outputs.size(); column++) {
      functions.put(outputs.get(column), function.apply(column));
    }
    return functions;
  }

  private static Dataset<Row> replace(Dataset<Row> rows, Map<ExprId, Replacement> replacements) {
    if (replacements.isEmpty()) {
      return rows;
    }
    JarDistribution.ship(rows.sparkSession().sparkContext());
    return Frames.of(rows, replaceIn(rows.queryExecution().analyzed(), replacements));
  }

  /** Goes down the plan until it has made all replacements. */
  private static LogicalPlan replaceIn(LogicalPlan plan, Map<ExprId, Replacement> pending) {
    if (pending.isEmpty()) {
      return plan;
    }
    LogicalPlan own =
        (LogicalPlan)
            plan.mapExpressions(
                column -> {
                  Replacement found =
                      column instanceof Alias alias ? pending.remove(alias.exprId()) : null;
                  return found == null ? column : replaceIn(column, found);
                });
    return own.mapChildren(child -> replaceIn(child, pending));
  }

  /** Spark may have put a check for null around the function. */
  private static Expression replaceIn(Expression expression, Replacement replacement) {
    if (!(expression instanceof ScalaUDF)) {
      return expression.mapChildren(child -> replaceIn(child, replacement));
    }
    return new StageExpression(
        ScalaLists.<Expression>call(expression, "children").get(0),
        StageExpression.Call.of(replacement.name, replacement.function, expression));
  }

  
}
