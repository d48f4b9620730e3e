package io.gradring.ml.feature;

import io.gradring.ml.feature.stage.ColumnFunction;
import io.gradring.spark.slots.ScalaLists;
import java.io.Serializable;
import java.util.List;
import org.apache.commons.lang3.reflect.ConstructorUtils;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.codegen.Block;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeBlock;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;

/**
 * Stands in a query's plan for one of MLlib's functions of a column, and makes no objects of the
 * values. MLlib's function still gets those that are errors, so the errors are its own.
 */
public final class StageExpression extends Expression implements Scala212Node, Serializable {
  private static final long serialVersionUID = 1;

  /** Generated code calls this. */
  public static final class Call implements Serializable {
    private static final long serialVersionUID = 1;

    private final String name;
    private final @Nullable ColumnFunction function;
    private final Expression mllib;

    private Call(String name, @Nullable ColumnFunction function, Expression mllib) {
      this.name = name;
      this.function = function;
      this.mllib = mllib;
    }

    /** Stands for {@code mllib}, which has one {@code input} that is no constant. */
    static Call of(
        String name, @Nullable ColumnFunction function, Expression mllib, Expression input) {
      Expression field = new BoundReference(0, input.dataType(), input.nullable());
      return new Call(name, function, substitute(mllib, input, field));
    }

    @Nullable ColumnFunction function() {
      return function;
    }

    public @Nullable Object apply(@Nullable Object value) {
      Object result = function == null ? null : function.apply(value);
      return result != null ? result : applyMllib(value);
    }

    @Override
    public String toString() {
      return name;
    }

    /** Its converters refill their rows. */
    synchronized @Nullable Object applyMllib(@Nullable Object value) {
      return InternalRow.copyValue(mllib.eval(new GenericInternalRow(new Object[] {value})));
    }
  }

  private final Expression child;
  private final Call call;

  /** Spark copies an expression through a public constructor. */
  public StageExpression(Expression child, Call call) {
    this.child = child;
    this.call = call;
  }

  static Expression substitute(Expression whole, Expression part, Expression other) {
    return whole.equals(part) ? other : whole.mapChildren(child -> substitute(child, part, other));
  }

  Call call() {
    return call;
  }

  @Override
  public scala.collection.immutable.Seq<Expression> children() {
    return ScalaLists.of(List.of(child));
  }

  @Override
  public DataType dataType() {
    return call.mllib.dataType();
  }

  @Override
  public boolean nullable() {
    return call.mllib.nullable();
  }

  /** MLlib marks some functions so that no filter moves past them. */
  @Override
  public boolean deterministic() {
    return call.mllib.deterministic() && child.deterministic();
  }

  @Override
  public @Nullable Object eval(InternalRow row) {
    return call.apply(child.eval(row));
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode result) {
    ExprCode input = child.genCode(context);
    String boxed = context.freshName("boxed");
    String code =
        """
        %1$s
        Object %2$s = %3$s.apply(%4$s ? null : (Object) %5$s);
        boolean %6$s = %2$s == null;
        %7$s %8$s = %9$s;
        if (!%6$s) {
          %8$s = (%10$s) %2$s;
        }
        """
            .formatted(
                input.code(),
                boxed,
                context.addReferenceObj("stage", call, null),
                input.isNull(),
                boxing(child.dataType(), input.value().code()),
                result.isNull(),
                CodeGenerator.javaType(dataType()),
                result.value(),
                CodeGenerator.defaultValue(dataType(), false),
                CodeGenerator.boxedType(dataType()));
    result.code_$eq(block(code));
    return result;
  }

  @Override
  public Expression withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<Expression> others) {
    return new StageExpression(ScalaLists.toJava(others).get(0), call);
  }

  @Override
  public TreeNode<Expression> withNewChildrenInternal(
      scala.collection.IndexedSeq<Expression> others) {
    return new StageExpression(ScalaLists.toJava(others).get(0), call);
  }

  @Override
  public String prettyName() {
    return "gradring";
  }

  @Override
  public int productArity() {
    return 2;
  }

  @Override
  public Object productElement(int index) {
    return index == 0 ? child : call;
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof StageExpression;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof StageExpression that && call == that.call && child.equals(that.child);
  }

  @Override
  public int hashCode() {
    return 31 * child.hashCode() + call.name.hashCode();
  }

  private static String boxing(DataType type, String value) {
    return type.equals(DataTypes.DoubleType) ? "Double.valueOf(" + value + ")" : value;
  }

  /** It goes by name, since each Scala has another type for the arguments. */
  private static Block block(String code) {
    try {
      return ConstructorUtils.invokeConstructor(
          CodeBlock.class, ScalaLists.of(List.of(code)), ScalaLists.of(List.of()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(CodeBlock.class.getName(), e);
    }
  }
}
