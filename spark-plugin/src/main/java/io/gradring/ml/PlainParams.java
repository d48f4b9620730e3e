package io.gradring.ml;

import java.lang.reflect.Constructor;
import java.util.Arrays;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators$;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.Identifiable;
import scala.Function1;
import scala.reflect.ClassTag;

/** Makes a {@code Param}. In Spark 4.0.0 alone, each of its constructors also takes a class tag. */
final class PlainParams {
  private PlainParams() {}

  static <V> Param<V> of(Params owner, String name, String meaning) {
    return of(owner, name, meaning, ParamValidators$.MODULE$.alwaysTrue());
  }

  @SuppressWarnings("unchecked")
  static <V> Param<V> of(Params owner, String name, String meaning, Function1<V, Object> isValid) {
    Constructor<?> constructor =
        Arrays.stream(Param.class.getConstructors())
            .filter(candidate -> candidate.getParameterCount() > 3)
            .filter(candidate -> candidate.getParameterTypes()[0] == Identifiable.class)
            .filter(candidate -> candidate.getParameterTypes()[3] == Function1.class)
            .findFirst()
            .orElseThrow();
    Object[] arguments = {owner, name, meaning, isValid, ClassTag.AnyRef()};
    try {
      return (Param<V>)
          constructor.newInstance(Arrays.copyOf(arguments, constructor.getParameterCount()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot make the parameter " + name + " on this Spark", e);
    }
  }
}
