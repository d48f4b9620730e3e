package io.gradring.codec;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;

/** Encodes the runtime's own messages with Kryo. Decode only bytes from a proven sender. */
public final class RecordCodec {
  private RecordCodec() {}

  public static byte[] encode(Record message) {
    Output output = new Output(256, -1);
    kryo().writeObject(output, message);
    return output.toBytes();
  }

  public static <V extends Record> V decode(byte[] bytes, Class<V> type) {
    // Kryo writes to its buffer while it reads a string.
    return kryo().readObject(new Input(bytes.clone()), type);
  }

  private static Kryo kryo() {
    Kryo kryo = new Kryo();
    // Under --jars, Kryo's own loader is Spark's, which does not see these classes.
    kryo.setClassLoader(RecordCodec.class.getClassLoader());
    kryo.setReferences(false);
    kryo.addDefaultSerializer(Record.class, new RecordSerializer());
    return kryo;
  }
}
