package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.backend.host.loops.ScratchBuffer;
import io.gradring.transport.collective.Division;
import io.gradring.transport.collective.Exchange;
import io.gradring.transport.collective.Radix;

/**
 * Reduce, gather and scatter along a k-nomial tree. A subtree is a run of ranks round the ring from
 * its root, so a rank has the same few peers whichever rank is the tree's root.
 */
final class KnomialTree {
  private final Exchange exchange;
  private final Radix radix;
  private final Reduction reduction;
  private final ScratchBuffer scratch;

  KnomialTree(Exchange exchange, Radix radix, Reduction reduction, ScratchBuffer scratch) {
    this.exchange = exchange;
    this.radix = radix;
    this.reduction = reduction;
    this.scratch = scratch;
  }

  /** {@code values} are inputs or partial results. Only the root has a result, of {@code bytes}. */
  void reduce(int root, long values, boolean inputs, long result, long bytes) {
    int rank = exchange.rank();
    int fromRoot = exchange.wrap(rank - root);
    long slot = bytes * reduction.widening();
    long own = values;
    for (int stride = 1; stride < exchange.size(); stride *= radix.base()) {
      int reach = stride * radix.base();
      boolean ofInputs = inputs && stride == 1;
      long length = bytes * reduction.widening(ofInputs);
      if (fromRoot % reach != 0) {
        exchange.send(rank - fromRoot % reach, own, length);
        exchange.run();
        return;
      }
      boolean last = stride == radix.longestStride();
      // The slot after the children's is for a partial result, which a tree of one step has not.
      long incoming = scratch.atLeast((radix.base() - (radix.steps() == 1 ? 1 : 0)) * slot);
      Fold fold = reduction.fold(ofInputs, last).source(own);
      for (int distance = stride;
          distance < Math.min(reach, exchange.size() - fromRoot);
          distance += stride) {
        long from = incoming + (distance / stride - 1) * slot;
        exchange.receive(rank + distance, from, length);
        fold.source(from);
      }
      exchange.run();
      own = last ? result : incoming + (radix.base() - 1) * slot;
      fold.target(own).run(length);
    }
  }

  /** Brings each rank's block to the root's {@code whole}, through that of the ranks between. */
  void gather(int root, long whole, Division blocks) {
    for (int stride = 1; stride < exchange.size(); stride *= radix.base()) {
      moveSubtrees(root, stride, true, whole, blocks);
    }
  }

  /** The reverse of {@link #gather}. */
  void scatter(int root, long whole, Division blocks) {
    for (int stride = radix.longestStride(); stride > 0; stride /= radix.base()) {
      moveSubtrees(root, stride, false, whole, blocks);
    }
  }

  private void moveSubtrees(int root, int stride, boolean up, long whole, Division blocks) {
    int rank = exchange.rank();
    int fromRoot = exchange.wrap(rank - root);
    int reach = stride * radix.base();
    int remaining = exchange.size() - fromRoot;
    if (fromRoot % reach == 0) {
      for (int distance = stride; distance < Math.min(reach, remaining); distance += stride) {
        move(
            !up,
            rank + distance,
            whole,
            blocks,
            rank + distance,
            Math.min(stride, remaining - distance));
      }
    } else if (fromRoot % stride == 0) {
      move(up, rank - fromRoot % reach, whole, blocks, rank, Math.min(stride, remaining));
    }
    exchange.run();
  }

  private void move(boolean out, int peer, long whole, Division blocks, int first, int count) {
    if (out) {
      exchange.sendBlocks(peer, whole, blocks, first, count);
    } else {
      exchange.receiveBlocks(peer, whole, blocks, first, count);
    }
  }
}
