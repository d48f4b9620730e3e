package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.collective.Exchange;

/** An alltoall in which each part goes straight to its rank, a few peers at a time. */
final class PairwiseAllToAll {
  private PairwiseAllToAll() {}

  static void run(Exchange exchange, int peersAtOnce, long send, long receive, long partBytes) {
    int rank = exchange.rank();
    RawMemory.copy(send + rank * partBytes, receive + rank * partBytes, partBytes);
    for (int distance = 1; distance < exchange.size(); distance++) {
      int to = exchange.wrap(rank + distance);
      int from = exchange.wrap(rank - distance);
      exchange.send(to, send + to * partBytes, partBytes);
      exchange.receive(from, receive + from * partBytes, partBytes);
      if (distance % peersAtOnce == 0) {
        exchange.run();
      }
    }
    exchange.run();
  }
}
