package io.gradring.spark.rpc;

import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** The class tags that Scala would pass implicitly. */
public final class ClassTags {
  private ClassTags() {}

  public static <T> ClassTag<T> erased() {
    return ClassTag$.MODULE$.apply(Object.class);
  }
}
