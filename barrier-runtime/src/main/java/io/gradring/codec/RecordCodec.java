package io.gradring.codec;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.function.Function;

/** Encodes the runtime's own messages with Kryo. Decode only bytes from a proven sender. */
public final class RecordCodec {
  /** A Kryo serves one thread at a time, and takes far longer to build than to use. */
  private static final Queue<Kryo> IDLE = new ArrayBlockingQueue<>(64);

  private RecordCodec() {}

  public static byte[] encode(Record message) {
    return withKryo(
        kryo -> {
          Output output = new Output(256, -1);
          kryo.writeObject(output, message);
          return output.toBytes();
        });
  }

  public static <V extends Record> V decode(byte[] bytes, Class<V> type) {
    // Kryo writes to its buffer while it reads a string.
    return withKryo(kryo -> kryo.readObject(new Input(bytes.clone()), type));
  }

  /** A Kryo that has thrown is not used again. */
  private static <V> V withKryo(Function<Kryo, V> work) {
    Kryo kryo = Objects.requireNonNullElseGet(IDLE.poll(), RecordCodec::newKryo);
    V result = work.apply(kryo);
    IDLE.offer(kryo);
    return result;
  }

  private static Kryo newKryo() {
    Kryo kryo = new Kryo();
    // Under --jars, Kryo's own loader is Spark's, which does not see these classes.
    kryo.setClassLoader(RecordCodec.class.getClassLoader());
    kryo.setReferences(false);
    kryo.addDefaultSerializer(Record.class, new RecordSerializer());
    return kryo;
  }
}
