package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.ScratchBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.transport.collective.DomainLayout;
import io.gradring.transport.collective.Exchange;
import io.gradring.transport.collective.Radix;

/**
 * Bruck's alltoall among the leaders of domains. The block for the domain at some distance travels
 * by that distance's digits, one in each step. It holds a part for each pair of the two domains'
 * ranks, so its length follows from the layout.
 */
final class BruckAllToAll {
  private final Exchange exchange;
  private final Radix radix;
  private final DomainLayout layout;
  private final ScratchBuffer scratch;

  BruckAllToAll(Exchange exchange, Radix radix, DomainLayout layout, ScratchBuffer scratch) {
    this.exchange = exchange;
    this.radix = radix;
    this.layout = layout;
    this.scratch = scratch;
  }

  /** How many parts a leader may hold at once. It needs scratch memory for three times as many. */
  long maxParts() {
    return (long) layout.domains() * layout.largest() * layout.largest();
  }

  /**
   * {@code rows} has a row for each rank of this domain, with a part for each rank of the group.
   * The parts to be sent are replaced with those received.
   */
  void run(long rows, long partBytes) {
    int size = exchange.size();
    long all = maxParts() * partBytes;
    long slot = all / size;
    long slots = scratch.atLeast(3 * all);
    for (int distance = 0; distance < size; distance++) {
      pack(rows, exchange.wrap(exchange.rank() + distance), slots + distance * slot, partBytes);
    }
    for (int stride = 1; stride < size; stride *= radix.base()) {
      swap(stride, slots, slot, partBytes);
    }
    for (int distance = 0; distance < size; distance++) {
      unpack(slots + distance * slot, exchange.wrap(exchange.rank() - distance), rows, partBytes);
    }
  }

  private void swap(int stride, long slots, long slot, long partBytes) {
    int rank = exchange.rank();
    int size = exchange.size();
    int reach = Math.min(size, stride * radix.base());
    long outgoing = slots + size * slot;
    long incoming = outgoing + size * slot;
    long next = incoming;
    for (int hop = stride; hop < reach; hop += stride) {
      for (int distance = hop; distance < size; distance = nextWithDigit(distance, stride)) {
        long out = parts(rank, distance, stride) * partBytes;
        long in = parts(rank - hop, distance, stride) * partBytes;
        RawMemory.copy(slots + distance * slot, outgoing, out);
        exchange.send(rank + hop, outgoing, out);
        exchange.receive(rank - hop, next, in);
        outgoing += out;
        next += in;
      }
    }
    exchange.run();
    for (int hop = stride; hop < reach; hop += stride) {
      for (int distance = hop; distance < size; distance = nextWithDigit(distance, stride)) {
        long in = parts(rank - hop, distance, stride) * partBytes;
        RawMemory.copy(incoming, slots + distance * slot, in);
        incoming += in;
      }
    }
  }

  /** The next larger distance that has the same digit at {@code stride}. */
  private int nextWithDigit(int distance, int stride) {
    int next = distance + 1;
    return next % stride == 0 ? next + stride * (radix.base() - 1) : next;
  }

  /** The parts of the block that {@code holder} has for this distance, before the step. */
  private long parts(int holder, int distance, int stride) {
    int origin = holder - distance % stride;
    return (long) layout.size(exchange.wrap(origin))
        * layout.size(exchange.wrap(origin + distance));
  }

  private void pack(long rows, int domain, long block, long partBytes) {
    long next = block;
    for (int sender = 0; sender < layout.size(exchange.rank()); sender++) {
      for (int receiver = 0; receiver < layout.size(domain); receiver++) {
        RawMemory.copy(rows + index(sender, domain, receiver) * partBytes, next, partBytes);
        next += partBytes;
      }
    }
  }

  private void unpack(long block, int domain, long rows, long partBytes) {
    long next = block;
    for (int sender = 0; sender < layout.size(domain); sender++) {
      for (int receiver = 0; receiver < layout.size(exchange.rank()); receiver++) {
        RawMemory.copy(next, rows + index(receiver, domain, sender) * partBytes, partBytes);
        next += partBytes;
      }
    }
  }

  private long index(int row, int domain, int place) {
    return (long) row * layout.ranks() + layout.rankAt(layout.firstPosition(domain) + place);
  }
}
