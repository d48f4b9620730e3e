package io.gradring.cli.bench;

import com.esotericsoftware.kryo.Kryo;
import io.gradring.spark.GradringRegistrator;
import org.apache.spark.serializer.KryoRegistrator;

/** Registers what the benchmark's workers return, for clusters whose serializer is Kryo. */
public final class BenchRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    new GradringRegistrator().registerClasses(kryo);
    kryo.register(CollectiveBenchmark.BenchReport.class);
    kryo.register(CollectiveBenchmark.Measurement.class);
    kryo.register(BenchCollective.class);
  }
}
