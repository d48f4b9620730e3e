package io.gradring.transport.mesh;

import io.gradring.codec.RecordCodec;
import java.util.List;

/**
 * How ranks meet before they have a channel of their own. A JVM's ranks may share what it returns,
 * so none may change that.
 */
public interface Rendezvous {
  /** Gives {@code mine} and returns what all ranks gave, in rank order. */
  List<byte[]> exchange(byte[] mine);

  default <V extends Record> List<V> exchange(V mine, Class<V> type) {
    return exchange(RecordCodec.encode(mine)).stream()
        .map(bytes -> RecordCodec.decode(bytes, type))
        .toList();
  }
}
