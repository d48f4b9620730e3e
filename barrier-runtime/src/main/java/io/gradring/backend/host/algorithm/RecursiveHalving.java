package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.backend.host.loops.ScratchBuffer;
import io.gradring.transport.collective.Division;
import io.gradring.transport.collective.Exchange;
import io.gradring.transport.collective.Radix;

/**
 * Reduce-scatter by recursive halving, in any radix and for any number of ranks: Bruck's allgather
 * run backwards. A rank holds partial results for the ranks from itself on round the ring, and each
 * step divides their number by the radix. It moves a ring's bytes, and changes no input.
 */
final class RecursiveHalving {
  private final Exchange exchange;
  private final Radix radix;
  private final Reduction reduction;
  private final ScratchBuffer scratch;
  private final long window;

  // By distance from this rank: where a block's window is now, and where it starts when packed.
  private final long[] held;
  private final long[] packed;

  /** At most {@code window} bytes of each block are worked on at a time. */
  RecursiveHalving(
      Exchange exchange, Radix radix, Reduction reduction, ScratchBuffer scratch, long window) {
    this.exchange = exchange;
    this.radix = radix;
    this.reduction = reduction;
    this.scratch = scratch;
    this.window = window;
    this.held = new long[exchange.size()];
    this.packed = new long[exchange.size() + 1];
  }

  /** {@code whole} holds inputs or partial results, and {@code blocks} divides the result. */
  void reduceScatter(long whole, boolean inputs, Division blocks, long part) {
    int size = exchange.size();
    long largest = blocks.largest(size);
    long slot = Math.min(largest, window) * reduction.widening();
    long partials = scratch.atLeast((radix.longestStride() + size - 1) * slot);
    long incoming = partials + radix.longestStride() * slot;
    for (long done = 0; done < largest; done += window) {
      for (int distance = 0; distance < size; distance++) {
        int block = exchange.wrap(exchange.rank() + distance);
        held[distance] = whole + (blocks.start(block) + done) * reduction.widening(inputs);
        packed[distance + 1] = packed[distance] + blocks.bytes(block, done, window);
      }
      for (int stride = radix.longestStride(); stride > 0; stride /= radix.base()) {
        boolean ofInputs = inputs && stride == radix.longestStride();
        swap(stride, reduction.widening(ofInputs), incoming);
        fold(stride, ofInputs, incoming, stride == 1 ? part + done : partials);
      }
    }
  }

  private void swap(int stride, int widening, long incoming) {
    long next = incoming;
    for (int distance = stride; distance < reach(stride); distance += stride) {
      int count = Math.min(stride, exchange.size() - distance);
      for (int block = distance; block < distance + count; block++) {
        exchange.send(exchange.rank() + distance, held[block], bytes(block) * widening);
      }
      exchange.receive(exchange.rank() - distance, next, packed[count] * widening);
      next += packed[count] * widening;
    }
    exchange.run();
  }

  private void fold(int stride, boolean ofInputs, long incoming, long target) {
    Fold fold = reduction.fold(ofInputs, stride == 1);
    int widening = reduction.widening(ofInputs);
    for (int block = 0; block < stride; block++) {
      fold.source(held[block]);
      long next = incoming + packed[block] * widening;
      for (int distance = stride; distance + block < reach(stride); distance += stride) {
        fold.source(next);
        next += packed[stride] * widening;
      }
      held[block] = target + packed[block] * reduction.widening();
      fold.target(held[block]).run(bytes(block) * widening);
    }
  }

  /** How many blocks this rank holds before the step. */
  private int reach(int stride) {
    return Math.min(exchange.size(), stride * radix.base());
  }

  private long bytes(int block) {
    return packed[block + 1] - packed[block];
  }
}
