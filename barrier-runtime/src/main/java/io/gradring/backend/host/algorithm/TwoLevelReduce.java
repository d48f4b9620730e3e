package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.bridge.RawMemory;
import io.gradring.signature.CallSignature;
import io.gradring.transport.collective.BruckAllGather;
import io.gradring.transport.collective.DomainLayout;
import io.gradring.transport.collective.Hierarchy;
import org.jspecify.annotations.Nullable;

/**
 * Allreduce and reduce between domains. Each domain folds its inputs onto a few carriers, which
 * reduce their shares with their counterparts and hand the result on. A message goes piece by
 * piece, which bounds the scratch memory.
 */
final class TwoLevelReduce {
  private final Hierarchy hierarchy;
  private final DomainLayout layout;
  private final CollectiveBuffers buffers;
  private final AlgorithmThresholds thresholds;
  private final Reduction reduction;
  private final @Nullable SharedMemoryCollectives local;
  private final PipelinedRing ring;
  private final KnomialTree tree;
  private final RecursiveHalving halving;
  private final RecursiveDoubling doubling;

  /** A piece among the carriers. */
  private final Shares shares = new Shares();

  /** A carrier's share among the domains. */
  private final Shares blocks = new Shares();

  TwoLevelReduce(
      Hierarchy hierarchy,
      CollectiveBuffers buffers,
      @Nullable SharedMemoryCollectives local,
      PipelinedRing ring,
      KnomialTree tree,
      RecursiveHalving halving) {
    this.hierarchy = hierarchy;
    this.layout = hierarchy.layout();
    this.buffers = buffers;
    this.thresholds = buffers.thresholds;
    this.reduction = buffers.reduction;
    this.local = local;
    this.ring = ring;
    this.tree = tree;
    this.halving = halving;
    this.doubling =
        new RecursiveDoubling(hierarchy.exchange(), hierarchy.radix(), reduction, buffers.incoming);
  }

  void toAll(CallSignature call, @Nullable Object array, long values) {
    long piece = begin(call);
    for (long done = 0; done < call.bytes(); done += piece) {
      long bytes = Math.min(piece, call.bytes() - done);
      long at = array == null ? values + done : buffers.stage(array, values + done, bytes);
      allReducePiece(at, bytes);
      if (array != null) {
        RawMemory.copy(null, at, array, values + done, bytes);
      }
    }
  }

  void toRoot(CallSignature call, long values) {
    long piece = begin(call);
    for (long done = 0; done < call.bytes(); done += piece) {
      reducePiece(call.root(), values + done, Math.min(piece, call.bytes() - done));
    }
  }

  /** Returns the length of a piece. */
  private long begin(CallSignature call) {
    reduction.begin(call.type(), call.op(), layout.ranks());
    return thresholds.piece(hierarchy) / reduction.widening();
  }

  private void allReducePiece(long values, long bytes) {
    shares.even(bytes, thresholds.carriers(hierarchy, bytes));
    long share = values + shares.start(hierarchy.place());
    long length = shares.bytes(hierarchy.place());
    long carried = foldDomain(values, reduction.widening() == 1);
    if (length > thresholds.doublingUpTo(hierarchy)) {
      allReduceLongShare(carried, share, length, bytes > thresholds.ringAbove(hierarchy));
    } else if (length > 0) {
      doubling.allReduce(carried, layout.isFlat(), share, length);
    }
    if (local != null) {
      local.allGather(null, values, shares);
    }
  }

  private void allReduceLongShare(long carried, long share, long bytes, boolean byRing) {
    // A ring folds in place, which would round a half type at every rank.
    if (byRing && (reduction.widening() == 1 || layout.ranks() == 2)) {
      allReduceByRing(share, bytes);
      return;
    }
    blocks.even(bytes, layout.domains());
    halving.reduceScatter(
        carried, layout.isFlat(), blocks, share + blocks.start(hierarchy.domain()));
    if (byRing) {
      ring.allGather(share, blocks);
    } else {
      BruckAllGather.run(hierarchy.exchange(), hierarchy.radix(), share, blocks);
    }
  }

  private void allReduceByRing(long share, long bytes) {
    boolean oneFold = layout.ranks() == 2;
    if (!oneFold && layout.isFlat() && reduction.scalesInputs()) {
      reduction.fold(true, false).source(share).target(share).run(bytes);
    }
    reduction.fold(oneFold, oneFold);
    ring.allReduce(share, bytes);
    if (!oneFold && reduction.dividesResult()) {
      reduction.fold(false, true).source(share).target(share).run(bytes);
    }
  }

  private void reducePiece(int root, long values, long bytes) {
    int carriers = thresholds.carriers(hierarchy, bytes);
    shares.even(bytes, carriers);
    int rootDomain = layout.domainOf(root);
    long length = shares.bytes(hierarchy.place());
    long carried = foldDomain(values, false);
    long result =
        hierarchy.group().rank() == root
            ? values + shares.start(hierarchy.place())
            : buffers.staging.atLeast(length);
    if (length > thresholds.treeUpTo(hierarchy)) {
      blocks.even(length, layout.domains());
      halving.reduceScatter(
          carried, layout.isFlat(), blocks, result + blocks.start(hierarchy.domain()));
      tree.gather(rootDomain, result, blocks);
    } else if (length > 0) {
      tree.reduce(rootDomain, carried, layout.isFlat(), result, length);
    }
    if (hierarchy.domain() == rootDomain && (carriers > 1 || layout.placeOf(root) > 0)) {
      hierarchy.local().gather(layout.placeOf(root), result, values, shares);
    }
  }

  /** Returns where this rank's share of its domain's partial result is; if flat, of its input. */
  private long foldDomain(long values, boolean inPlace) {
    if (layout.isFlat()) {
      return values;
    }
    long length = shares.bytes(hierarchy.place());
    long partial =
        inPlace
            ? values + shares.start(hierarchy.place())
            : buffers.carried.atLeast(length * reduction.widening());
    Fold fold = reduction.fold(true, false);
    if (local == null) {
      fold.source(values).target(partial).run(length);
    } else {
      local.reduceScatter(values, shares, partial);
    }
    return partial;
  }
}
