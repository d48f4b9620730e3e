package io.gradring.ml.param;

import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.ParamValidators$;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.Identifiable;
import scala.Function1;
import scala.reflect.ClassTag;

/** Makes a {@code Param}. In Spark 4.0.0 alone, each of its constructors also takes a class tag. */
public final class ParamFactory {
  private ParamFactory() {}

  public static Param<String> text(Params owner, String name, String meaning) {
    return of(owner, name, meaning, String.class);
  }

  public static <V> Param<V> of(Params owner, String name, String meaning, Class<V> type) {
    return of(owner, name, meaning, type, ParamValidators$.MODULE$.alwaysTrue());
  }

  public static Param<String> oneOf(Params owner, String name, String meaning, String... values) {
    return of(owner, name, meaning, String.class, ParamValidators.inArray(List.of(values)));
  }

  public static <V, P extends Param<V>> P withDefault(Params owner, P param, V value) {
    owner.setDefault(param, value);
    return param;
  }

  /** A whole number above 0. */
  public static IntParam count(Params owner, String name, int byDefault, String meaning) {
    return withDefault(owner, new IntParam(owner, name, meaning, ParamValidators.gt(0)), byDefault);
  }

  /** True by default. */
  public static BooleanParam flag(Params owner, String name, String meaning) {
    return withDefault(owner, new BooleanParam(owner, name, meaning), true);
  }

  /** The first value is the default. */
  public static Param<String> choice(Params owner, String name, String meaning, String... values) {
    return withDefault(owner, oneOf(owner, name, meaning, values), values[0]);
  }

  @SuppressWarnings("unchecked")
  private static <V> Param<V> of(
      Params owner, String name, String meaning, Class<V> type, Function1<V, Object> isValid) {
    Constructor<?> constructor =
        Arrays.stream(Param.class.getConstructors())
            .filter(candidate -> candidate.getParameterCount() > 3)
            .filter(candidate -> candidate.getParameterTypes()[0] == Identifiable.class)
            .filter(candidate -> candidate.getParameterTypes()[3] == Function1.class)
            .findFirst()
            .orElseThrow();
    Object[] arguments = {owner, name, meaning, isValid, ClassTag.apply(type)};
    try {
      return (Param<V>)
          constructor.newInstance(Arrays.copyOf(arguments, constructor.getParameterCount()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot make the parameter " + name + " on this Spark", e);
    }
  }
}
