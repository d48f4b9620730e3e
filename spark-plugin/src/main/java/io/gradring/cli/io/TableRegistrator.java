package io.gradring.cli.io;

import com.esotericsoftware.kryo.Kryo;
import io.gradring.cli.io.table.TableStatistics;
import io.gradring.spark.GradringRegistrator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import org.apache.spark.serializer.KryoRegistrator;

/** Registers what tasks that read tables send, for clusters whose serializer is Kryo. */
public final class TableRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    new GradringRegistrator().registerClasses(kryo);
    List.of(
            TableStatistics.class,
            HashMap.class,
            HashSet.class,
            TableStatistics[].class,
            Object[].class,
            double[][].class,
            double[][][].class)
        .forEach(kryo::register);
  }
}
