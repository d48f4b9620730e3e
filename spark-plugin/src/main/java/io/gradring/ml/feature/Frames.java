package io.gradring.ml.feature;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.sql.Row;

/** Makes DataFrames of Spark's plans. */
public final class Frames {
  private Frames() {}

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
