package io.gradring.cli.io.text;

import com.esotericsoftware.kryo.Kryo;
import io.gradring.spark.GradringRegistrator;
import org.apache.spark.serializer.KryoRegistrator;

/** Registers what the tasks that check text files return, for clusters whose serializer is Kryo. */
public final class TextDataRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    new GradringRegistrator().registerClasses(kryo);
    kryo.register(FileStatistics.class);
    kryo.register(String[].class);
  }
}
