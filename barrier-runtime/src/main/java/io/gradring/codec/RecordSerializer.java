package io.gradring.codec;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.KryoException;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Java records, which the Kryo in Spark predates and fails on. */
public final class RecordSerializer extends Serializer<Record> {
  private record Members(List<Method> accessors, Constructor<? extends Record> constructor) {}

  /** Reflection takes longer than the encoding. Like its Kryo, this serves one thread at a time. */
  private final Map<Class<?>, Members> known = new HashMap<>();

  @Override
  public void write(Kryo kryo, Output output, Record record) {
    try {
      for (Method accessor : members(record.getClass()).accessors()) {
        if (isExact(accessor.getReturnType())) {
          kryo.writeObjectOrNull(output, accessor.invoke(record), accessor.getReturnType());
        } else {
          kryo.writeClassAndObject(output, accessor.invoke(record));
        }
      }
    } catch (ReflectiveOperationException e) {
      throw new KryoException("Cannot write " + record.getClass().getName(), e);
    }
  }

  @Override
  public Record read(Kryo kryo, Input input, Class<Record> type) {
    try {
      Constructor<? extends Record> constructor = members(type).constructor();
      Class<?>[] types = constructor.getParameterTypes();
      Object[] values = new Object[types.length];
      for (int i = 0; i < types.length; i++) {
        values[i] =
            isExact(types[i])
                ? kryo.readObjectOrNull(input, types[i])
                : kryo.readClassAndObject(input);
      }
      return constructor.newInstance(values);
    } catch (ReflectiveOperationException e) {
      throw new KryoException("Cannot read " + type.getName(), e);
    }
  }

  private Members members(Class<? extends Record> type) throws NoSuchMethodException {
    Members members = known.get(type);
    if (members == null) {
      List<Method> accessors =
          Arrays.stream(type.getRecordComponents()).map(RecordComponent::getAccessor).toList();
      members =
          new Members(
              accessors,
              type.getDeclaredConstructor(
                  accessors.stream().map(Method::getReturnType).toArray(Class<?>[]::new)));
      accessors.forEach(accessor -> accessor.setAccessible(true));
      members.constructor().setAccessible(true);
      known.put(type, members);
    }
    return members;
  }

  /** Whether a value can only be of this very class, which then need not be written. */
  private static boolean isExact(Class<?> type) {
    return type.isArray()
        ? isExact(type.getComponentType())
        : Modifier.isFinal(type.getModifiers());
  }
}
