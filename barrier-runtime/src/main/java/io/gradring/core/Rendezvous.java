package io.gradring.core;

import java.util.List;

/** How ranks meet before they have a channel of their own. */
public interface Rendezvous {
  /** Gives {@code mine} and returns what all ranks gave, in rank order. */
  List<byte[]> exchange(byte[] mine);

  default <V extends Record> List<V> exchange(V mine, Class<V> type) {
    return exchange(Records.encode(mine)).stream()
        .map(bytes -> Records.decode(bytes, type))
        .toList();
  }
}
