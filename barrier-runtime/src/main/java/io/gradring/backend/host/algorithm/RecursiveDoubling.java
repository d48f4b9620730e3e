package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.backend.host.loops.ScratchBuffer;
import io.gradring.transport.collective.Exchange;
import io.gradring.transport.collective.Radix;
import java.util.stream.IntStream;

/**
 * Allreduce by recursive doubling, in any radix: few steps, each of the whole message.
 *
 * <p>The ranks are cut into nearly equal blocks, and those again, so no number of ranks needs an
 * extra step. In a step a rank gets the partial result of each block beside its own, from one
 * member of it. All fold them in the blocks' order, and so keep the same bits.
 */
final class RecursiveDoubling {
  /** A step's peers. The sources are one of each block, with this rank for its own. */
  @SuppressWarnings("ArrayRecordComponent")
  private record Step(int[] sources, int[] targets) {}

  private final Exchange exchange;
  private final Radix radix;
  private final Reduction reduction;
  private final ScratchBuffer scratch;
  private final Step[] steps;

  RecursiveDoubling(Exchange exchange, Radix radix, Reduction reduction, ScratchBuffer scratch) {
    this.exchange = exchange;
    this.radix = radix;
    this.reduction = reduction;
    this.scratch = scratch;
    this.steps = plan(exchange.rank(), exchange.size(), radix);
  }

  /** {@code values} are inputs or partial results, and {@code bytes} is the result's length. */
  void allReduce(long values, boolean inputs, long result, long bytes) {
    long slot = bytes * reduction.widening();
    long partial = scratch.atLeast(radix.base() * slot);
    long incoming = partial + slot;
    for (int i = 0; i < steps.length; i++) {
      boolean ofInputs = inputs && i == 0;
      boolean last = i == steps.length - 1;
      long own = i == 0 ? values : partial;
      long length = bytes * reduction.widening(ofInputs);
      for (int target : steps[i].targets) {
        exchange.send(target, own, length);
      }
      Fold fold = reduction.fold(ofInputs, last);
      long next = incoming;
      for (int source : steps[i].sources) {
        if (source == exchange.rank()) {
          fold.source(own);
        } else {
          exchange.receive(source, next, length);
          fold.source(next);
          next += slot;
        }
      }
      exchange.run();
      fold.target(last ? result : partial).run(length);
    }
  }

  private static Step[] plan(int rank, int size, Radix radix) {
    Step[] steps = new Step[radix.steps()];
    int start = 0;
    int count = size;
    for (int i = steps.length - 1, stride = radix.longestStride();
        i >= 0;
        i--, stride /= radix.base()) {
      int[] edges = edges(start, count, (count + stride - 1) / stride);
      int own = 0;
      while (edges[own + 1] <= rank) {
        own++;
      }
      steps[i] = step(edges, own, rank - edges[own]);
      start = edges[own];
      count = edges[own + 1] - start;
    }
    return steps;
  }

  private static int[] edges(int start, int count, int blocks) {
    return IntStream.rangeClosed(0, blocks).map(block -> start + block * count / blocks).toArray();
  }

  /** Member {@code i} of a block listens to member {@code i} of each other, counting round. */
  private static Step step(int[] edges, int own, int member) {
    int blocks = edges.length - 1;
    int ownSize = edges[own + 1] - edges[own];
    int[] sources =
        IntStream.range(0, blocks)
            .map(block -> edges[block] + member % (edges[block + 1] - edges[block]))
            .toArray();
    int[] targets =
        IntStream.range(1, blocks)
            .map(distance -> (own + distance) % blocks)
            .flatMap(
                block ->
                    IntStream.iterate(
                        edges[block] + member,
                        rank -> rank < edges[block + 1],
                        rank -> rank + ownSize))
            .toArray();
    return new Step(sources, targets);
  }
}
