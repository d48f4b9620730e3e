package io.gradring.spark.slots;

import io.gradring.GradringException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.reflect.MethodUtils;

/** Goes between Java's lists and Scala's, in ways that link under both Scala 2.12 and 2.13. */
public final class ScalaLists {
  private ScalaLists() {}

  public static <T> scala.collection.immutable.List<T> of(List<? extends T> elements) {
    var list = scala.collection.immutable.List$.MODULE$.<T>empty();
    for (int i = elements.size() - 1; i >= 0; i--) {
      list = new scala.collection.immutable.$colon$colon<>(elements.get(i), list);
    }
    return list;
  }

  public static <T> List<T> toJava(scala.collection.Iterable<T> sequence) {
    List<T> elements = new ArrayList<>();
    for (var each = sequence.iterator(); each.hasNext(); ) {
      elements.add(each.next());
    }
    return elements;
  }

  /**
   * Calls a method that returns a {@code Seq}. It goes by name, since each Scala has another type
   * for that.
   */
  @SuppressWarnings("unchecked")
  public static <T> List<T> call(Object target, String method, Object... arguments) {
    try {
      return toJava(
          (scala.collection.Iterable<T>) MethodUtils.invokeMethod(target, method, arguments));
    } catch (InvocationTargetException e) {
      throw new GradringException("Spark failed in " + method + ": " + e.getCause(), e);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(target.getClass().getName() + "." + method, e);
    }
  }
}
