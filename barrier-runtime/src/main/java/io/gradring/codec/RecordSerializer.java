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

/** Java records, which the Kryo in Spark predates and fails on. */
public final class RecordSerializer extends Serializer<Record> {
  @Override
  public void write(Kryo kryo, Output output, Record record) {
    try {
      for (RecordComponent component : record.getClass().getRecordComponents()) {
        Method accessor = component.getAccessor();
        accessor.setAccessible(true);
        if (isExact(component.getType())) {
          kryo.writeObjectOrNull(output, accessor.invoke(record), component.getType());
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
    Class<?>[] types =
        Arrays.stream(type.getRecordComponents())
            .map(RecordComponent::getType)
            .toArray(Class<?>[]::new);
    Object[] values = new Object[types.length];
    for (int i = 0; i < types.length; i++) {
      values[i] =
          isExact(types[i])
              ? kryo.readObjectOrNull(input, types[i])
              : kryo.readClassAndObject(input);
    }
    try {
      Constructor<Record> constructor = type.getDeclaredConstructor(types);
      constructor.setAccessible(true);
      return constructor.newInstance(values);
    } catch (ReflectiveOperationException e) {
      throw new KryoException("Cannot read " + type.getName(), e);
    }
  }

  /** Whether a value can only be of this very class, which then need not be written. */
  private static boolean isExact(Class<?> type) {
    return type.isArray()
        ? isExact(type.getComponentType())
        : Modifier.isFinal(type.getModifiers());
  }
}
