package io.gradring.spark.rpc;

import io.gradring.GradringException;
import io.gradring.codec.ObjectCodec;
import java.nio.ByteBuffer;
import org.apache.spark.SparkConf;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.SerializerInstance;
import org.jspecify.annotations.Nullable;

/** The user's objects through Spark's Kryo, with the application's own registrations and ours. */
public final class KryoCodec implements ObjectCodec {
  private static final String REGISTRATORS = "spark.kryo.registrator";

  private final SparkConf conf;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  private @Nullable SerializerInstance kryo;

  public KryoCodec(SparkConf conf) {
    this.conf = conf;
  }

  @Override
  public synchronized byte[] encode(@Nullable Object value) {
    byte[] bytes;
    try {
      bytes = JavaUtils.bufferToArray(kryo().serialize(value, ClassTags.erased()));
    } catch (Exception e) { // Scala throws checked exceptions undeclared.
      throw new IllegalArgumentException(
          "Cannot encode the object with Kryo: " + e.getMessage(), e);
    }
    if (bytes.length > MAX_BYTES) {
      throw new IllegalArgumentException(
          "Cannot send an object of "
              + bytes.length
              + " bytes, past the limit of "
              + MAX_BYTES
              + ". Use a tensor");
    }
    return bytes;
  }

  @Override
  public synchronized @Nullable Object decode(byte[] bytes) {
    try {
      return kryo().deserialize(ByteBuffer.wrap(bytes), ClassTags.erased());
    } catch (RuntimeException e) {
      throw new GradringException(
          "Cannot decode a rank's object with Kryo: "
              + e
              + ". Give its class a serializer through "
              + REGISTRATORS,
          e);
    }
  }

  /** Made on first use: it takes longer than a short run. */
  private SerializerInstance kryo() {
    if (kryo == null) {
      String registrators = KryoRegistrations.class.getName() + "," + conf.get(REGISTRATORS, "");
      kryo =
          new KryoSerializer(conf.clone().set(REGISTRATORS, registrators))
              .setDefaultClassLoader(loader)
              .newInstance();
    }
    return kryo;
  }
}
