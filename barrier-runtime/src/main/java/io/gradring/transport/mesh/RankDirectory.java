package io.gradring.transport.mesh;

import io.gradring.transport.mesh.MeshOptions.Transport;
import io.gradring.transport.tcp.PeerAddress;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Where all ranks of a run are, by their addresses. It never changes. */
final class RankDirectory {
  private static final int SOCKETS_BETWEEN_HOSTS = 2;

  private final MeshOptions options;
  private final List<PeerAddress> addresses;

  // By rank, the lowest rank on the same host, and in the same JVM.
  private final int[] hosts;
  private final int[] processes;

  RankDirectory(MeshOptions options, List<PeerAddress> addresses) {
    this.options = options;
    this.addresses = addresses;
    this.hosts = firstAlike(PeerAddress::hostIdentity);
    this.processes = firstAlike(PeerAddress::jvmToken);
  }

  int size() {
    return hosts.length;
  }

  PeerAddress address(int rank) {
    return addresses.get(rank);
  }

  String name(int rank) {
    return "rank " + rank + " on " + address(rank).hostName();
  }

  int[] ranksOnHostOf(int rank) {
    return IntStream.range(0, size()).filter(other -> hosts[other] == hosts[rank]).toArray();
  }

  /** How many ranks a rank reaches without a socket, itself included. */
  int ranksWithoutSocket(int rank) {
    return (int)
        IntStream.range(0, size())
            .filter(other -> other == rank || !needsSocket(rank, other))
            .count();
  }

  /** How many domains there are if each host's ranks can share memory. */
  int expectedDomains() {
    return options.transport() == Transport.TCP
        ? size()
        : (int) Arrays.stream(hosts).distinct().count();
  }

  boolean inOneJvm(int rank, int peer) {
    return processes[rank] == processes[peer];
  }

  boolean needsSocket(int rank, int peer) {
    return !inOneJvm(rank, peer) || options.transport() == Transport.TCP;
  }

  int maxLanes() {
    return options.socketsPerPeer() > 0 ? options.socketsPerPeer() : SOCKETS_BETWEEN_HOSTS;
  }

  /** The lane of a {@link MessageRelay}, which comes after those of calls. */
  int messageLane() {
    return maxLanes();
  }

  /** The last lane, on which ranks compare the calls that another library makes. */
  int checkLane() {
    return messageLane() + 1;
  }

  int lanesBetween(int rank, int peer) {
    boolean one = options.socketsPerPeer() == 0 && hosts[rank] == hosts[peer];
    return rank == peer ? 0 : one ? 1 : maxLanes();
  }

  /** A host's ranks share memory only if none of them has a problem, which is a text. */
  List<GroupTopology.Location> locations(List<String> sharingProblems) {
    boolean[] apart = new boolean[size()];
    for (int rank = 0; rank < size(); rank++) {
      apart[hosts[rank]] |=
          options.transport() == Transport.TCP || !sharingProblems.get(rank).isEmpty();
    }
    return IntStream.range(0, size())
        .mapToObj(
            rank ->
                new GroupTopology.Location(
                    hosts[rank], processes[rank], apart[hosts[rank]] ? rank : hosts[rank]))
        .toList();
  }

  private int[] firstAlike(Function<PeerAddress, Object> level) {
    Map<Object, Integer> first = new HashMap<>();
    return IntStream.range(0, addresses.size())
        .map(rank -> first.computeIfAbsent(level.apply(addresses.get(rank)), unseen -> rank))
        .toArray();
  }
}
