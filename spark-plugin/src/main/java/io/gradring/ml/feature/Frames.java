package io.gradring.ml.feature;

import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.reflect.ConstructorUtils;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import scala.Option;

/** Makes DataFrames of Spark's plans. */
public final class Frames {
  private Frames() {}

  /** The columns have no names yet. It goes by name, since each Scala has another list type. */
  static Dataset<Row> projecting(Dataset<?> like, LogicalPlan plan, List<Expression> columns) {
    List<Expression> named = new ArrayList<>();
    for (Expression column : columns) {
      named.add(new UnresolvedAlias(column, Option.empty()));
    }
    try {
      return of(
          like, ConstructorUtils.invokeConstructor(Project.class, ScalaLists.of(named), plan));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(Project.class.getName(), e);
    }
  }

  /** In the session of {@code like}. It goes by name, since Spark 4 has moved the class. */
  @SuppressWarnings("unchecked")
  public static Dataset<Row> of(Dataset<?> like, LogicalPlan plan) {
    try {
      return (Dataset<Row>)
          MethodUtils.invokeStaticMethod(like.getClass(), "ofRows", like.sparkSession(), plan);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(like.getClass().getName() + ".ofRows", e);
    }
  }
}
