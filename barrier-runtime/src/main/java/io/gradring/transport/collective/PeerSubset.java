package io.gradring.transport.collective;

import java.util.stream.IntStream;

/** Some of a group's ranks, numbered from 0, that run an algorithm over sockets. */
final class PeerSubset implements PeerStreams {
  private final PeerStreams group;
  private final int[] members;
  private final int rank;

  /** {@code members} must include the group's own rank. */
  PeerSubset(PeerStreams group, int[] members) {
    this.group = group;
    this.members = members;
    this.rank =
        IntStream.range(0, members.length)
            .filter(i -> members[i] == group.rank())
            .findFirst()
            .orElseThrow();
  }

  @Override
  public int rank() {
    return rank;
  }

  @Override
  public int size() {
    return members.length;
  }

  @Override
  public int lanes(int first, int second) {
    return group.lanes(members[first], members[second]);
  }

  @Override
  public long send(int peer, int lane, long address, long bytes) {
    return group.send(members[peer], lane, address, bytes);
  }

  @Override
  public long receive(int peer, int lane, long address, long bytes) {
    return group.receive(members[peer], lane, address, bytes);
  }

  @Override
  public void pace(boolean progressed, int awaitedPeer) {
    group.pace(progressed, members[awaitedPeer]);
  }
}
