package io.gradring.ml.feature.stage;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import scala.Option;

/** Spark's own casts of single numbers. */
final class Casts {
  private Casts() {}

  /** The number once a column of this type has held it. */
  static double through(DataType type, double number) {
    return (Double) cast(number, type, DataTypes.DoubleType);
  }

  /** The text of a number that a column of this type holds. */
  static String text(DataType type, double number) {
    return cast(number, type, DataTypes.StringType).toString();
  }

  private static Object cast(double number, DataType first, DataType second) {
    Option<String> zone = Option.apply("UTC");
    Expression held = new Cast(new Literal(number, DataTypes.DoubleType), first, zone);
    return new Cast(held, second, zone).eval(InternalRow.empty());
  }
}
