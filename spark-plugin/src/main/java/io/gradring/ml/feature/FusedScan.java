package io.gradring.ml.feature;

import io.gradring.ml.feature.column.ColumnarPacker;
import io.gradring.ml.feature.column.RawBatch;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.feature.column.RawPacker;
import io.gradring.ml.feature.stage.ColumnFunction;
import io.gradring.ml.feature.stage.VectorUdf;
import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.CreateNamedStruct;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.KnownNotNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.execution.columnar.InMemoryRelation;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;
import scala.Function1;

/**
 * Reads a table for a run. If its columns come from fitted stages, it reads their raw columns and
 * applies the stages itself: those loops are short, and the pipeline's fit has compiled them.
 */
public final class FusedScan {
  /** An expression that only Spark can compute. */
  private static final class NotFusable extends Exception {
    private static final long serialVersionUID = 1;
  }

  private final Map<ExprId, Expression> aliases = new HashMap<>();
  private final Map<Expression, Integer> slots = new HashMap<>();
  private final Map<Integer, Expression> raw = new TreeMap<>();
  private final List<StagedRows.Application> applications = new ArrayList<>();

  private FusedScan() {}

  /** The table's rows, with at least their first so many fields, each a double or a vector. */
  public static JavaRDD<InternalRow> rows(Dataset<Row> table, int fields) {
    try {
      return new FusedScan().fuse(table, fields);
    } catch (NotFusable other) {
      return table.queryExecution().toRdd().toJavaRDD();
    }
  }

  /**
   * Packs a table that has the layout's columns. Each batch but a partition's last has a whole
   * number of stacks of rows.
   */
  public static JavaRDD<RawBatch> batches(Dataset<Row> selected, RawLayout layout, int stack) {
    Optional<JavaRDD<RawBatch>> direct =
        stack > 1
            ? Optional.empty()
            : RawRelation.batches(selected, layout)
                .or(() -> ColumnarPacker.batches(selected, layout));
    return direct.orElseGet(
        () ->
            selected
                .queryExecution()
                .toRdd()
                .toJavaRDD()
                .mapPartitionsWithIndex(
                    (partition, rows) -> new RawPacker(partition, rows, layout, stack), false));
  }

  private JavaRDD<InternalRow> fuse(Dataset<Row> table, int fields) throws NotFusable {
    LogicalPlan top = table.queryExecution().optimizedPlan();
    LogicalPlan base = collectAliases(top);
    if (aliases.isEmpty() || !isPlain(base) || !ScalaLists.call(top, "subqueriesAll").isEmpty()) {
      throw new NotFusable();
    }
    List<Integer> outputs = new ArrayList<>();
    for (Attribute column : ScalaLists.<Attribute>call(top, "output").subList(0, fields)) {
      outputs.add(slotOf(column));
    }
    RawLayout layout =
        RawLayout.of(
            IntStream.range(0, slots.size())
                .mapToObj(slot -> raw.containsKey(slot) ? raw.get(slot).dataType() : null)
                .toList());
    List<Expression> read = layout.inOrder().stream().map(raw::get).collect(Collectors.toList());
    read.add(new Literal(0.0, DataTypes.DoubleType));
    return batches(Frames.projecting(table, base, read), layout, 0)
        .mapPartitions(new StagedRows(layout, applications, outputs));
  }

  /** Returns what lies below the lowest stage, which stays Spark's to compute. */
  private LogicalPlan collectAliases(LogicalPlan plan) {
    if (!(plan instanceof Project project)) {
      return plan;
    }
    LogicalPlan base = collectAliases(project.child());
    List<Expression> columns = ScalaLists.call(project, "projectList");
    if (aliases.isEmpty()
        && columns.stream().noneMatch(column -> column.exists(StageExpression.class::isInstance))) {
      return plan;
    }
    for (Expression column : columns) {
      if (column instanceof Alias alias) {
        aliases.put(alias.exprId(), alias.child());
      }
    }
    return base;
  }

  /** Spark plans the base a second time, which only a plain one is sure to survive. */
  private static boolean isPlain(LogicalPlan plan) {
    return (plan instanceof Project || plan instanceof Filter)
        ? isPlain(ScalaLists.<LogicalPlan>call(plan, "children").get(0))
        : (plan instanceof LogicalRelation || plan instanceof InMemoryRelation);
  }

  private int slotOf(Expression given) throws NotFusable {
    Expression expression = unwrap(given);
    Integer known = slots.get(expression);
    if (known != null) {
      return known;
    } else if (isStaged(expression)) {
      return slotOfStaged(expression);
    }
    Expression inlined = inline(expression);
    if (!inlined.deterministic() || !fitsSlot(inlined.dataType())) {
      throw new NotFusable();
    }
    raw.put(slots.size(), inlined);
    slots.put(expression, slots.size());
    return slots.size() - 1;
  }

  private int slotOfStaged(Expression expression) throws NotFusable {
    List<Expression> children = ScalaLists.call(expression, "children");
    StageExpression.Call call;
    if (expression instanceof StageExpression stage) {
      call = stage.call();
    } else if (expression instanceof ScalaUDF udf
        && children.size() == 1
        && expression.deterministic()
        && !expression.dataType().equals(DataTypes.StringType)
        && fitsSlot(expression.dataType())) {
      // Such as the function of a model that was applied after the pipeline.
      call = StageExpression.Call.of("UDF", direct(udf, children.get(0)), udf, children.get(0));
    } else {
      throw new NotFusable();
    }
    boolean struct = children.get(0) instanceof CreateNamedStruct;
    List<Expression> arguments = struct ? ScalaLists.call(children.get(0), "valExprs") : children;
    int[] inputs = new int[arguments.size()];
    for (int i = 0; i < inputs.length; i++) {
      inputs[i] = slotOf(arguments.get(i));
    }
    applications.add(
        new StagedRows.Application(
            call,
            inputs,
            struct,
            slots.size(),
            !expression.dataType().equals(DataTypes.DoubleType)));
    slots.put(expression, slots.size());
    return slots.size() - 1;
  }

  /** Null unless it is MLlib's, and takes a vector. */
  @SuppressWarnings("unchecked") // It has one argument.
  private static @Nullable ColumnFunction direct(ScalaUDF udf, Expression input) {
    return FusedTransform.isMllibs(udf.function())
            && input.dataType().equals(SQLDataTypes.VectorType())
        ? new VectorUdf(
            (Function1<Object, Object>) udf.function(),
            !udf.dataType().equals(DataTypes.DoubleType))
        : null;
  }

  /** Without aliases, and without Spark's checks for null, which the stages make themselves. */
  private Expression unwrap(Expression expression) {
    if (expression instanceof Attribute column && aliases.containsKey(column.exprId())) {
      return unwrap(aliases.get(column.exprId()));
    } else if (expression instanceof KnownNotNull known) {
      return unwrap(known.child());
    }
    return expression instanceof If check
            && check.falseValue() instanceof StageExpression stage
            && check.predicate() instanceof IsNull isNull
            && ScalaLists.call(stage, "children").get(0) instanceof KnownNotNull argument
            && argument.child().equals(isNull.child())
            && check.trueValue() instanceof Literal otherwise
            && otherwise.value() == null
        ? stage
        : expression;
  }

  private boolean isStaged(Expression expression) {
    return expression.exists(
        part ->
            part instanceof StageExpression
                || (part instanceof Attribute column
                    && aliases.containsKey(column.exprId())
                    && isStaged(aliases.get(column.exprId()))));
  }

  private Expression inline(Expression expression) {
    return expression instanceof Attribute column && aliases.containsKey(column.exprId())
        ? inline(aliases.get(column.exprId()))
        : expression.mapChildren(this::inline);
  }

  private static boolean fitsSlot(DataType type) {
    return List.of(DataTypes.DoubleType, DataTypes.StringType, SQLDataTypes.VectorType())
        .contains(type);
  }
}
