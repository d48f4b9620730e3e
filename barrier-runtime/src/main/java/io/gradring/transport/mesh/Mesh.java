package io.gradring.transport.mesh;

import io.gradring.bridge.BridgeException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Waiter;
import io.gradring.transport.mesh.MeshOptions.Transport;
import io.gradring.transport.shm.HostArenas;
import io.gradring.transport.shm.SharedArena;
import io.gradring.transport.tcp.Connector;
import io.gradring.transport.tcp.Link;
import io.gradring.transport.tcp.PeerAddress;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** One rank's sockets and shared memory to all others. It owns them, and knows nothing of calls. */
public final class Mesh implements AutoCloseable {
  private static final int SOCKETS_BETWEEN_HOSTS = 2;

  /** Why a rank cannot share memory with its host's other ranks, or empty. */
  private record SharingProbe(String problem) {}

  private final MeshOptions options;
  private final RankHealth health;
  private final Waiter waiter;
  private final HostArenas arenas;
  private final int[] hosts;
  private final int[] processes;
  private final int[] domains;
  private Link[][] links = {};
  private List<PeerAddress> addresses = List.of();

  private String sharingProblem = "";

  private Mesh(MeshOptions options, RankHealth health) {
    this.options = options;
    this.health = health;
    this.waiter = new Waiter(health, options.callTimeout());
    this.arenas = new HostArenas(options.size());
    this.hosts = new int[options.size()];
    this.processes = new int[options.size()];
    this.domains = new int[options.size()];
  }

  public static Mesh join(MeshOptions options, RankHealth health, Rendezvous rendezvous) {
    Mesh mesh = new Mesh(options, health);
    try {
      mesh.start(rendezvous);
      return mesh;
    } catch (RuntimeException | Error e) {
      mesh.close();
      throw e;
    }
  }

  /** The topology of all ranks. */
  public GroupTopology world() {
    List<GroupTopology.Location> locations =
        IntStream.range(0, size())
            .mapToObj(
                rank -> new GroupTopology.Location(hosts[rank], processes[rank], domains[rank]))
            .toList();
    return new GroupTopology(locations, IntStream.range(0, size()).toArray(), rank());
  }

  public HostArenas arenas() {
    return arenas;
  }

  /** For the waits of blocking calls, which come one at a time. */
  public Waiter waiter() {
    return waiter;
  }

  public int slotBytes() {
    return options.slotBytes();
  }

  public String describe() {
    long domainCount = Arrays.stream(domains).distinct().count();
    String how =
        domainCount == 1
            ? "shared memory"
            : domainCount == domains.length ? "TCP" : "shared memory and TCP";
    return domains.length == 1
        ? "one rank"
        : how + (sharingProblem.isEmpty() ? "" : " (" + sharingProblem + ")");
  }

  @Override
  public void close() {
    Arrays.stream(links).flatMap(Arrays::stream).forEach(Link::close);
    arenas.close();
  }

  public int rank() {
    return health.rank();
  }

  public int size() {
    return hosts.length;
  }

  /** A lane is one of the sockets to a peer. Lane 0 carries the signatures of blocking calls. */
  public Link link(int peer, int lane) {
    return links[peer][lane];
  }

  public int lanesBetween(int rank, int peer) {
    int automatic = hosts[rank] == hosts[peer] ? 1 : SOCKETS_BETWEEN_HOSTS;
    return rank == peer ? 0 : options.socketsPerPeer() > 0 ? options.socketsPerPeer() : automatic;
  }

  public String name(int rank) {
    return "rank " + rank + " on " + addresses.get(rank).hostName();
  }

  private void start(Rendezvous rendezvous) {
    createArena();
    try (Connector connector = new Connector(options.connect(), health)) {
      addresses = rendezvous.exchange(ownAddress(connector.port()), PeerAddress.class);
      List<String> identities = addresses.stream().map(PeerAddress::hostIdentity).toList();
      Arrays.setAll(hosts, rank -> identities.indexOf(identities.get(rank)));
      List<String> jvms =
          addresses.stream().map(c -> c.process() + "@" + c.hostIdentity()).toList();
      Arrays.setAll(processes, rank -> jvms.indexOf(jvms.get(rank)));
      int[] lanes =
          IntStream.range(0, size()).map(peer -> lanesBetween(health.rank(), peer)).toArray();
      SocketChannel[][] sockets = connector.connect(addresses, lanes);
      links = new Link[size()][];
      Arrays.setAll(
          links,
          peer ->
              Arrays.stream(sockets[peer])
                  .map(socket -> new Link(socket, name(peer)))
                  .toArray(Link[]::new));
    }
    agreeOnDomains(rendezvous.exchange(new SharingProbe(openPeerArenas()), SharingProbe.class));
  }

  private void createArena() {
    try {
      if (options.transport() != Transport.TCP && size() > 1) {
        arenas.createOwn();
      }
    } catch (IOException e) {
      sharingProblem = "no shared memory: " + e.getMessage();
    } catch (BridgeException noBridge) {
      sharingProblem = "shared memory needs the native bridge";
    }
  }

  private PeerAddress ownAddress(int port) {
    return new PeerAddress(
        options.hostName(),
        options.hostIdentity(),
        options.connect().address().getHostAddress(),
        port,
        ProcessHandle.current().pid(),
        arenas.findOwn().map(SharedArena::descriptor).orElse(-1),
        arenas.findOwn().map(SharedArena::token).orElse(0L));
  }

  /** Returns why this rank cannot share memory with its host's other ranks, or nothing. */
  private String openPeerArenas() {
    try {
      for (int peer = 0; arenas.findOwn().isPresent() && peer < size(); peer++) {
        if (peer != health.rank() && hosts[peer] == hosts[health.rank()]) {
          PeerAddress other = addresses.get(peer);
          if (other.memoryFile() < 0) {
            throw new IOException("a rank on " + other.hostName() + " has no shared memory");
          }
          arenas.openPeer(peer, other.process(), other.memoryFile(), other.memoryToken());
        }
      }
      return sharingProblem;
    } catch (IOException e) {
      return "no shared memory: " + e.getMessage();
    }
  }

  /** A host's ranks share memory only if every one of them reached all the others'. */
  private void agreeOnDomains(List<SharingProbe> probes) {
    boolean[] apart = new boolean[size()];
    for (int rank = 0; rank < size(); rank++) {
      String problem = probes.get(rank).problem();
      apart[hosts[rank]] |= options.transport() == Transport.TCP || !problem.isEmpty();
      sharingProblem = sharingProblem.isEmpty() ? problem : sharingProblem;
    }
    Arrays.setAll(domains, rank -> apart[hosts[rank]] ? rank : hosts[rank]);
    if (options.transport() == Transport.SHM
        && Arrays.stream(domains).anyMatch(domain -> domain != 0)) {
      throw RankFailure.primary(
          "the ranks cannot all share memory ("
              + (sharingProblem.isEmpty() ? "they are on several hosts" : sharingProblem)
              + "). Set spark.gradring.host.transport to auto");
    }
    if (Arrays.stream(domains).filter(domain -> domain == domains[health.rank()]).count() == 1) {
      arenas.close();
    }
  }
}
