package io.gradring.spark;

import com.esotericsoftware.kryo.Kryo;
import io.gradring.spark.rpc.KryoRegistrations;
import org.apache.spark.serializer.KryoRegistrator;

/**
 * For {@code spark.kryo.registrator}. Registers what Gradring sends through Spark, so that it runs
 * with {@code spark.kryo.registrationRequired=true}. It also teaches Spark's Kryo two things that
 * workers often return: records, and the collections of {@code List.of} and its kin, which arrive
 * modifiable.
 */
public final class GradringRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    new KryoRegistrations().registerClasses(kryo);
  }
}
