package io.gradring.backend.host.algorithm;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.backend.host.loops.Fold;
import io.gradring.bridge.RawMemory;
import io.gradring.memory.Elements;
import io.gradring.signature.CallSignature;
import io.gradring.transport.Group;
import io.gradring.transport.shm.SharedSlots;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A group that needs sockets. An allreduce or a broadcast has two levels, so that its bytes cross
 * between two hosts once however many ranks they have, and goes piece by piece, which bounds the
 * staging and keeps a piece in the cache.
 */
final class MultiHostAlgorithms implements CollectiveAlgorithms {
  private final Group group;
  private final CollectiveBuffers buffers;
  private final Fold fold;
  private final DomainLayout layout;
  private final @Nullable SharedMemoryCollectives local;
  private final int place;
  private final int fullPlaces;

  /** This rank and its counterparts on the other hosts, if every host has one. */
  private final @Nullable PeerSubset counterparts;

  private final @Nullable PipelinedRing counterpartRing;
  private final PipelinedRing flatRing;
  private final PipelinedBroadcast broadcaster;
  private final int[] leaders;
  private final long piece;
  private final Shares shares = new Shares();

  MultiHostAlgorithms(Group group, CollectiveBuffers buffers) {
    SharedSlots slots = group.agreement().slots();
    this.group = group;
    this.buffers = buffers;
    this.fold = buffers.fold;
    this.layout = new DomainLayout(group.topology().domains());
    this.local = slots == null ? null : new SharedMemoryCollectives(slots, buffers);
    this.place = layout.placeOf(group.rank());
    this.fullPlaces = layout.fullPlaces();
    this.counterparts =
        place < fullPlaces ? new PeerSubset(group, layout.counterparts(place)) : null;
    this.counterpartRing = counterparts == null ? null : new PipelinedRing(counterparts, buffers);
    this.flatRing = new PipelinedRing(group, buffers);
    this.broadcaster = new PipelinedBroadcast(group);
    this.leaders = layout.counterparts(0);
    boolean overNetwork = Arrays.stream(group.topology().hosts()).distinct().count() > 1;
    this.piece =
        overNetwork
            ? buffers.thresholds.networkPiece(group.size())
            : buffers.thresholds.piece(group.size());
  }

  @Override
  public void allReduce(CallSignature call, @Nullable Object array, long values) {
    reduceInPieces(call, array, values, true);
  }

  @Override
  public void reduce(CallSignature call, long values) {
    reduceInPieces(call, null, values, group.rank() == call.root());
  }

  @Override
  public void broadcast(CallSignature call, @Nullable Object array, long values) {
    int rootDomain = layout.domainOf(call.root());
    int ownDomain = layout.domainOf(group.rank());
    // The root stands in for its host's leader.
    int usualLeader = leaders[rootDomain];
    leaders[rootDomain] = call.root();
    for (long done = 0; done < call.bytes(); done += piece) {
      long bytes = Math.min(piece, call.bytes() - done);
      long at = array == null ? values + done : stage(array, values + done, bytes);
      if (leaders[ownDomain] == group.rank() && bytes <= buffers.thresholds.doubling()) {
        broadcaster.tree(leaders, ownDomain, rootDomain, at, bytes);
      } else if (leaders[ownDomain] == group.rank()) {
        broadcaster.chain(leaders, ownDomain, rootDomain, at, bytes);
      }
      if (local != null) {
        local.allGather(null, at, shares.allTo(layout.placeOf(leaders[ownDomain]), bytes));
      }
      if (array != null) {
        RawMemory.copy(null, at, array, values + done, bytes);
      }
    }
    leaders[rootDomain] = usualLeader;
  }

  @Override
  public void allGather(CallSignature call, long whole) {
    flatRing.allGather(whole, shares.exactly(call.bytes(), group.size()));
  }

  @Override
  public void reduceScatter(CallSignature call, long whole, long part) {
    fold.using(call.type(), call.op(), group.size());
    PairwiseExchange.reduceScatter(
        group, buffers, whole, shares.exactly(call.bytes(), group.size()), part);
  }

  @Override
  public void allToAll(CallSignature call, long send, long receive) {
    PairwiseExchange.allToAll(group, send, receive, call.bytes());
  }

  private void reduceInPieces(
      CallSignature call, @Nullable Object array, long values, boolean keep) {
    DataType type = call.type();
    // Two ranks round only once in any case.
    boolean half = Elements.isHalf(type) && (group.size() > 2 || call.op() == Op.AVERAGE);
    if (half && 2 * call.bytes() <= buffers.thresholds.doubling()) {
      long widened = buffers.staging.atLeast(2 * call.bytes());
      Elements.convert(null, values, type, null, widened, DataType.FLOAT32, call.count());
      reduceByLevels(DataType.FLOAT32, call.op(), widened, 2 * call.bytes());
      Elements.convert(
          null, widened, DataType.FLOAT32, null, values, type, keep ? call.count() : 0);
      return;
    }
    for (long done = 0; done < call.bytes(); done += piece) {
      long bytes = Math.min(piece, call.bytes() - done);
      long at = array == null && keep ? values + done : stage(array, values + done, bytes);
      if (half) {
        reduceWithOneRounding(type, call.op(), at, bytes);
      } else {
        reduceByLevels(type, call.op(), at, bytes);
      }
      if (array != null) {
        RawMemory.copy(null, at, array, values + done, bytes);
      }
    }
  }

  private void reduceWithOneRounding(DataType type, Op op, long values, long bytes) {
    fold.using(type, op, group.size());
    shares.even(bytes, group.size());
    PairwiseExchange.reduceScatter(
        group, buffers, values, shares, values + shares.start(group.rank()));
    flatRing.allGather(values, shares);
  }

  private void reduceByLevels(DataType type, Op op, long values, long bytes) {
    boolean average = op == Op.AVERAGE;
    if (average && !Elements.isInteger(type)) {
      divide(type, values, bytes);
    }
    fold.using(type, average ? Op.SUM : op, 1);
    shares.even(bytes, bytes <= buffers.thresholds.doubling() ? 1 : fullPlaces);
    long share = values + shares.start(place);
    if (local != null) {
      local.reduceScatter(values, shares, share);
    }
    if (counterpartRing != null
        && shares.bytes(place) > buffers.thresholds.ringAbove(leaders.length)) {
      counterpartRing.allReduce(share, shares.bytes(place));
    } else if (counterparts != null) {
      RecursiveDoubling.allReduce(counterparts, buffers, share, shares.bytes(place));
    }
    if (local != null) {
      local.allGather(null, values, shares);
    }
    if (average && Elements.isInteger(type)) {
      divide(type, values, bytes);
    }
  }

  private void divide(DataType type, long values, long bytes) {
    fold.using(type, Op.AVERAGE, group.size()).source(values).target(values).run(bytes);
  }

  private long stage(@Nullable Object array, long address, long bytes) {
    long staging = buffers.staging.atLeast(bytes);
    RawMemory.copy(array, address, null, staging, bytes);
    return staging;
  }
}
