package io.gradring.spark.rpc;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.serializers.CollectionSerializer;
import com.esotericsoftware.kryo.serializers.MapSerializer;
import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.codec.RecordSerializer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.spark.serializer.KryoRegistrator;

/**
 * Registers what Gradring sends through Kryo, with serializers for records and for the collections
 * of {@code List.of} and its kin.
 */
public final class KryoRegistrations implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    kryo.addDefaultSerializer(Record.class, new RecordSerializer());
    List.of(
            Object[].class,
            float[][].class,
            double[][].class,
            ArrayList.class,
            LinkedHashSet.class,
            LinkedHashMap.class,
            Backend.class,
            DataType.class,
            Op.class)
        .forEach(kryo::register);
    for (Object sample : List.of(List.of(), List.of(1), List.of(1).subList(0, 1))) {
      kryo.register(sample.getClass(), new ReadAs(ArrayList::new));
    }
    for (Object sample : List.of(Set.of(), Set.of(1))) {
      kryo.register(sample.getClass(), new ReadAs(LinkedHashSet::new));
    }
    for (Object sample : List.of(Map.of(), Map.of(1, 1))) {
      kryo.register(sample.getClass(), new ReadAsMap());
    }
  }

  @SuppressWarnings("rawtypes") // Kryo's signatures.
  private static final class ReadAs extends CollectionSerializer {
    private final Supplier<Collection> empty;

    ReadAs(Supplier<Collection> empty) {
      this.empty = empty;
    }

    @Override
    protected Collection create(Kryo kryo, Input input, Class<Collection> type) {
      return empty.get();
    }
  }

  @SuppressWarnings("rawtypes")
  private static final class ReadAsMap extends MapSerializer {
    @Override
    protected Map create(Kryo kryo, Input input, Class<Map> type) {
      return new LinkedHashMap<>();
    }
  }
}
