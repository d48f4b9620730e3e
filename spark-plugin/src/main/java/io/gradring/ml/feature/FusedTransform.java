package io.gradring.ml.feature;

import io.gradring.ml.feature.stage.Assembly;
import io.gradring.ml.feature.stage.Buckets;
import io.gradring.ml.feature.stage.ColumnFunction;
import io.gradring.ml.feature.stage.Imputation;
import io.gradring.ml.feature.stage.Indexing;
import io.gradring.ml.feature.stage.OneHot;
import io.gradring.ml.feature.stage.Prediction;
import io.gradring.ml.feature.stage.Scaling;
import io.gradring.ml.param.CommonParams;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.driver.JarDistribution;
import io.gradring.spark.slots.ScalaLists;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.Bucketizer;
import org.apache.spark.ml.feature.ImputerModel;
import org.apache.spark.ml.feature.MaxAbsScalerModel;
import org.apache.spark.ml.feature.MinMaxScalerModel;
import org.apache.spark.ml.feature.OneHotEncoderModel;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;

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

  static boolean isMllibs(Object stageOrFunction) {
    return stageOrFunction.getClass().getName().startsWith(MLLIB);
  }

  private static Dataset<Row> apply(List<? extends Transformer> stages, Dataset<Row> data) {
    Map<ExprId, UnaryOperator<Expression>> replacements = new HashMap<>();
    Dataset<Row> rows = data;
    for (Transformer stage : stages) {
      Map<String, UnaryOperator<Expression>> functions =
          isMllibs(stage) ? replacementsOf(stage) : Map.of();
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
        UnaryOperator<Expression> function = functions.get(column.name());
        if (function != null && !input.outputSet().contains(column)) {
          replacements.put(column.exprId(), function);
        }
      }
    }
    return replace(rows, replacements);
  }

  /** By output column. Empty for a stage whose own functions stay. */
  private static Map<String, UnaryOperator<Expression>> replacementsOf(Transformer stage) {
    Map<String, UnaryOperator<Expression>> replacements = new HashMap<>();
    if (stage instanceof ImputerModel imputer) {
      double missing = imputer.getMissingValue();
      new CommonParams(stage)
          .outputs()
          .forEach(name -> replacements.put(name, column -> filling(column, missing)));
    } else {
      String kind = stage.getClass().getSimpleName();
      functionsOf(stage)
          .forEach(
              (name, function) ->
                  replacements.put(name, column -> replaceUdf(column, kind, function.get())));
    }
    return replacements;
  }

  /** The functions are made later, once the stage has checked its parameters. */
  private static Map<String, Supplier<ColumnFunction>> functionsOf(Transformer stage) {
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
    Map<String, Supplier<ColumnFunction>> functions = new HashMap<>();
    IntStream.range(0, outputs.size())
        .forEach(column -> functions.put(outputs.get(column), () -> function.apply(column)));
    return functions;
  }

  private static Dataset<Row> replace(
      Dataset<Row> rows, Map<ExprId, UnaryOperator<Expression>> replacements) {
    if (replacements.isEmpty()) {
      return rows;
    }
    JarDistribution.ship(rows.sparkSession().sparkContext());
    return Frames.of(rows, replaceIn(rows.queryExecution().analyzed(), replacements));
  }

  /** Goes down the plan until it has made all replacements. */
  private static LogicalPlan replaceIn(
      LogicalPlan plan, Map<ExprId, UnaryOperator<Expression>> pending) {
    if (pending.isEmpty()) {
      return plan;
    }
    LogicalPlan own =
        (LogicalPlan)
            plan.mapExpressions(
                column -> {
                  UnaryOperator<Expression> found =
                      column instanceof Alias alias ? pending.remove(alias.exprId()) : null;
                  return found == null ? column : column.mapChildren(found::apply);
                });
    return own.mapChildren(child -> replaceIn(child, pending));
  }

  /** Spark may have put a check for null around the function. */
  private static Expression replaceUdf(
      Expression expression, String kind, ColumnFunction function) {
    if (!(expression instanceof ScalaUDF)) {
      return expression.mapChildren(child -> replaceUdf(child, kind, function));
    }
    Expression input = ScalaLists.<Expression>call(expression, "children").get(0);
    return new StageExpression(input, StageExpression.Call.of(kind, function, expression, input));
  }

  /** An imputer has Spark's own expressions, which stay for other types than double. */
  private static Expression filling(Expression column, double missing) {
    Expression input = column.references().iterator().next();
    if (!input.dataType().equals(DataTypes.DoubleType)
        || !column.dataType().equals(input.dataType())) {
      return column;
    }
    Object surrogate =
        StageExpression.substitute(column, input, new Literal(null, input.dataType())).eval(null);
    ColumnFunction function = new Imputation.Filling(missing, (Double) surrogate);
    return new StageExpression(
        input, StageExpression.Call.of("ImputerModel", function, column, input));
  }
}
