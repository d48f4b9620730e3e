package io.gradring.cli;

import com.esotericsoftware.kryo.Kryo;
import io.gradring.spark.GradringRegistrator;
import java.util.List;
import org.apache.spark.serializer.KryoRegistrator;

/** What the commands' workers return, for clusters whose default serializer is Kryo. */
public final class ResultRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    new GradringRegistrator().registerClasses(kryo);
    List.of(
            Sweep.Report.class,
            Sweep.Row.class,
            BenchCollective.class,
            Survey.class,
            String[].class)
        .forEach(kryo::register);
  }
}
