package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.Elements;
import java.lang.reflect.Field;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns the records of one {@link Kernel} class into launches. It reads the class only once. */
final class KernelLayout {
  private static final ClassValue<KernelLayout> OF_CLASS =
      new ClassValue<>() {
        @Override
        protected KernelLayout computeValue(Class<?> type) {
          return new KernelLayout(type);
        }
      };

  private record Scalar(int place, Field field, boolean isReal) {}

  private record TensorArgument(
      int place,
      String name,
      Field field,
      @Nullable DataType type,
      @Nullable CountExpression count) {}

  private final String name;
  private final Map<DataType, String> symbols = new EnumMap<>(DataType.class);
  private final List<Scalar> scalars = new ArrayList<>();
  private final List<TensorArgument> tensors = new ArrayList<>();

  private KernelLayout(Class<?> type) {
    name = nativeName(type.getSimpleName());
    for (DataType elements : DataType.values()) {
      symbols.put(elements, name + "_" + Elements.suffix(elements));
    }
    RecordComponent[] components = type.getRecordComponents();
    List<String> longs =
        Arrays.stream(components)
            .map(each -> each.getType() == long.class ? each.getName() : "")
            .toList();
    for (int place = 0; place < components.length; place++) {
      try {
        declare(place, components[place], longs);
      } catch (IllegalArgumentException | NoSuchFieldException e) {
        throw new IllegalStateException(
            "Cannot declare "
                + components[place].getName()
                + " of the kernel "
                + name
                + ": "
                + e.getMessage(),
            e);
      }
    }
  }

  static KernelLayout of(Class<? extends Kernel> type) {
    return OF_CLASS.get(type);
  }

  /** Snake case. */
  static String nativeName(String javaName) {
    return javaName.replaceAll("(?<=.)(?=[A-Z])", "_").toLowerCase(Locale.ROOT);
  }

  /** Checks the kernel's tensors, and adds them to {@code operands}. */
  KernelLaunch pack(Kernel kernel, RetainedOperands operands) {
    long[] words = new long[scalars.size() + tensors.size()];
    for (Scalar scalar : scalars) {
      words[scalar.place()] = read(scalar, kernel);
    }
    DataType elements = null;
    for (TensorArgument argument : tensors) {
      Tensor tensor = read(argument, kernel);
      if (tensor == null) {
        continue;
      }
      DataType type = argument.type();
      if (type == null) {
        elements = elements == null ? elementType(kernel, argument, tensor) : elements;
        type = elements;
      }
      CountExpression count = argument.count();
      words[argument.place()] =
          operands.add(
              argument.name(),
              tensor,
              type,
              count == null ? tensor.count() : count.evaluate(words));
    }
    return new KernelLaunch(
        kernel, elements == null ? name : Objects.requireNonNull(symbols.get(elements)), words);
  }

  @Override
  public String toString() {
    return "the kernel " + name;
  }

  private DataType elementType(Kernel kernel, TensorArgument argument, Tensor tensor) {
    if (!kernel.takes(tensor.type())) {
      throw new IllegalArgumentException(
          "Cannot run "
              + this
              + ": "
              + argument.name()
              + " is "
              + tensor
              + ", and it takes only "
              + Arrays.stream(DataType.values()).filter(kernel::takes).toList());
    }
    return tensor.type();
  }

  private void declare(int place, RecordComponent component, List<String> longs)
      throws NoSuchFieldException {
    Class<?> kind = component.getType();
    // Not a method handle: the JVM generates a class for each, while the first steps need the core.
    Field field = component.getDeclaringRecord().getDeclaredField(component.getName());
    field.setAccessible(true);
    Operand operand = component.getAnnotation(Operand.class);
    if (kind == long.class || kind == double.class) {
      scalars.add(new Scalar(place, field, kind == double.class));
    } else if (kind == Tensor.class && operand != null) {
      tensors.add(
          new TensorArgument(
              place,
              component.getName(),
              field,
              operand.type().length == 0 ? null : operand.type()[0],
              operand.count().equals(Operand.UNCHECKED)
                  ? null
                  : new CountExpression(operand.count(), longs)));
    } else {
      throw new IllegalArgumentException(
          "it must be a long, a double, or a Tensor marked @Operand");
    }
  }

  private static long read(Scalar scalar, Kernel kernel) {
    try {
      return scalar.isReal()
          ? Double.doubleToRawLongBits(scalar.field().getDouble(kernel))
          : scalar.field().getLong(kernel);
    } catch (IllegalAccessException e) {
      throw new LinkageError("Cannot read a kernel's argument", e);
    }
  }

  private static @Nullable Tensor read(TensorArgument argument, Kernel kernel) {
    try {
      return (Tensor) argument.field().get(kernel);
    } catch (IllegalAccessException e) {
      throw new LinkageError("Cannot read a kernel's argument", e);
    }
  }
}
