package io.gradring.host;

import io.gradring.bridge.RawMemory;
import io.gradring.core.Call;
import io.gradring.core.Collectives;
import io.gradring.core.Rendezvous;
import io.gradring.transport.Board;
import io.gradring.transport.Group;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A group's collectives on the host: the algorithms for its layout, between a begin and an end. */
final class HostCollectives implements Collectives {
  private final Group group;
  private final Workshop workshop;
  private final Algorithms algorithms;

  HostCollectives(Group group, Workshop workshop) {
    Board board = group.board();
    this.group = group;
    this.workshop = workshop;
    if (!group.isInOneDomain()) {
      algorithms = new ManyHosts(group, workshop);
    } else {
      algorithms = board == null ? new OneRank() : new OneHost(board, workshop);
    }
  }

  @Override
  public int[] hosts() {
    return group.hosts();
  }

  @Override
  public boolean isInstant() {
    return group.isInOneDomain();
  }

  @Override
  public void run(Call call, @Nullable Object array, long input, long output) {
    group.begin(call);
    try {
      switch (call.collective()) {
        case ALL_REDUCE -> algorithms.allReduce(call, array, input);
        case BROADCAST -> algorithms.broadcast(call, array, input);
        case REDUCE -> algorithms.reduce(call, input);
        case ALL_GATHER -> allGather(call, input, output);
        case REDUCE_SCATTER -> algorithms.reduceScatter(call, input, output);
        case ALL_TO_ALL -> algorithms.allToAll(call, input, output);
        default -> group.agree();
      }
      group.end();
    } catch (RuntimeException | Error e) {
      group.abandon();
      throw e;
    }
  }

  @Override
  public void agree(Call call) {
    group.begin(call);
    try {
      group.agree();
      group.end();
    } catch (RuntimeException | Error e) {
      group.abandon();
      throw e;
    }
  }

  @Override
  public void sendReceive(
      @Nullable Call sending, long send, @Nullable Call receiving, long receive) {
    group.transfer(sending, send, receiving, receive);
  }

  @Override
  public List<byte[]> allGatherBytes(Call call, byte[] mine) {
    return group.allGatherBytes(call, mine);
  }

  @Override
  public Collectives subgroup(int[] members, Rendezvous rendezvous) {
    return new HostCollectives(group.subgroup(members, rendezvous), workshop);
  }

  private void allGather(Call call, long part, long whole) {
    long place = whole + group.rank() * call.bytes();
    if (part != place) {
      RawMemory.copy(part, place, call.bytes());
    }
    algorithms.allGather(call, whole);
  }
}
