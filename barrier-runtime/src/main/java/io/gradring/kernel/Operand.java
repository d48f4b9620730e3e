package io.gradring.kernel;

import io.gradring.DataType;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** What a {@link Kernel} needs of a tensor. Every launch is checked against it. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.RECORD_COMPONENT)
public @interface Operand {
  /** Marks a count that the arguments do not give. Whoever launches the kernel must check it. */
  String UNCHECKED = "";

  /** The number of elements, as a sum of products of numbers and arguments: "rows * width + 1". */
  String count();

  /**
   * At most one. Operands without one all have the launch's element type, which chooses among the
   * kernel's compiled forms.
   */
  DataType[] type() default {};
}
