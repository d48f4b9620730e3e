package io.gradring.host;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.RawMemory;
import io.gradring.core.Call;
import io.gradring.core.Elements;
import io.gradring.transport.Board;
import io.gradring.transport.Group;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A group that needs sockets. An allreduce or a broadcast has two levels, so that its bytes cross
 * between two hosts once however many ranks they have, and goes piece by piece, which bounds the
 * staging and keeps a piece in the cache.
 */
final class ManyHosts implements Algorithms {
  private final Group group;
  private final Workshop workshop;
  private final Fold fold;
  private final Layout layout;
  private final @Nullable LocalCollectives local;
  private final int place;
  private final int fullPlaces;

  /** This rank and its counterparts on the other hosts, if every host has one. */
  private final @Nullable Team team;

  private final @Nullable Ring teamRing;
  private final Ring flatRing;
  private final Relay relay;
  private final int[] leaders;
  private final long piece;
  private final Shares shares = new Shares();

  ManyHosts(Group group, Workshop workshop) {
    Board board = group.board();
    this.group = group;
    this.workshop = workshop;
    this.fold = workshop.fold;
    this.layout = new Layout(group.domains());
    this.local = board == null ? null : new LocalCollectives(board, workshop);
    this.place = layout.placeOf(group.rank());
    this.fullPlaces = layout.fullPlaces();
    this.team = place < fullPlaces ? new Team(group, layout.counterparts(place)) : null;
    this.teamRing = team == null ? null : new Ring(team, workshop);
    this.flatRing = new Ring(group, workshop);
    this.relay = new Relay(group);
    this.leaders = layout.counterparts(0);
    boolean overNetwork = Arrays.stream(group.hosts()).distinct().count() > 1;
    this.piece =
        overNetwork
            ? workshop.tuning.networkPiece(group.size())
            : workshop.tuning.piece(group.size());
  }

  @Override
  public void allReduce(Call call, @Nullable Object array, long values) {
    reduceInPieces(call, array, values, true);
  }

  @Override
  public void reduce(Call call, long values) {
    reduceInPieces(call, null, values, group.rank() == call.root());
  }

  @Override
  public void broadcast(Call call, @Nullable Object array, long values) {
    int rootDomain = layout.domainOf(call.root());
    int ownDomain = layout.domainOf(group.rank());
    // The root stands in for its host's leader.
    int usualLeader = leaders[rootDomain];
    leaders[rootDomain] = call.root();
    for (long done = 0; done < call.bytes(); done += piece) {
      long bytes = Math.min(piece, call.bytes() - done);
      long at = array == null ? values + done : stage(array, values + done, bytes);
      if (leaders[ownDomain] == group.rank() && bytes <= workshop.tuning.doubling()) {
        relay.tree(leaders, ownDomain, rootDomain, at, bytes);
      } else if (leaders[ownDomain] == group.rank()) {
        relay.chain(leaders, ownDomain, rootDomain, at, bytes);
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
  public void allGather(Call call, long whole) {
    flatRing.allGather(whole, shares.exactly(call.bytes(), group.size()));
  }

  @Override
  public void reduceScatter(Call call, long whole, long part) {
    fold.using(call.type(), call.op(), group.size());
    Pairwise.reduceScatter(
        group, workshop, whole, shares.exactly(call.bytes(), group.size()), part);
  }

  @Override
  public void allToAll(Call call, long send, long receive) {
    Pairwise.allToAll(group, send, receive, call.bytes());
  }

  private void reduceInPieces(Call call, @Nullable Object array, long values, boolean keep) {
    DataType type = call.type();
    // Two ranks round only once in any case.
    boolean half = Elements.isHalf(type) && (group.size() > 2 || call.op() == Op.AVERAGE);
    if (half && 2 * call.bytes() <= workshop.tuning.doubling()) {
      long widened = workshop.staging.atLeast(2 * call.bytes());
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
    Pairwise.reduceScatter(group, workshop, values, shares, values + shares.start(group.rank()));
    flatRing.allGather(values, shares);
  }

  private void reduceByLevels(DataType type, Op op, long values, long bytes) {
    boolean average = op == Op.AVERAGE;
    if (average && !Elements.isInteger(type)) {
      divide(type, values, bytes);
    }
    fold.using(type, average ? Op.SUM : op, 1);
    shares.even(bytes, bytes <= workshop.tuning.doubling() ? 1 : fullPlaces);
    long share = values + shares.start(place);
    if (local != null) {
      local.reduceScatter(values, shares, share);
    }
    if (teamRing != null && shares.bytes(place) > workshop.tuning.ringAbove(leaders.length)) {
      teamRing.allReduce(share, shares.bytes(place));
    } else if (team != null) {
      Doubling.allReduce(team, workshop, share, shares.bytes(place));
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
    long staging = workshop.staging.atLeast(bytes);
    RawMemory.copy(array, address, null, staging, bytes);
    return staging;
  }
}
