package io.gradring.spark;

import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** What Scala would pass implicitly. */
final class ClassTags {
  private ClassTags() {}

  static <T> ClassTag<T> erased() {
    return ClassTag$.MODULE$.apply(Object.class);
  }
}
