package io.gradring.transport.collective;

/** A barrier in which each domain meets, and its leader then hears of all others step by step. */
public final class DisseminationBarrier {
  private DisseminationBarrier() {}

  /** {@code token} holds a byte to send and a byte to receive. */
  public static void run(Hierarchy hierarchy, long token) {
    hierarchy.local().sync();
    Exchange exchange = hierarchy.exchange();
    if (exchange.size() == 1) {
      return;
    }
    int base = hierarchy.radix().base();
    for (int stride = 1; hierarchy.isLeader() && stride < exchange.size(); stride *= base) {
      int reach = Math.min(exchange.size(), stride * base);
      for (int distance = stride; distance < reach; distance += stride) {
        exchange.send(exchange.rank() + distance, token, 1);
        exchange.receive(exchange.rank() - distance, token + 1, 1);
      }
      exchange.run();
    }
    hierarchy.local().sync();
  }
}
