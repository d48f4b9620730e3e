package io.gradring.transport;

import io.gradring.bridge.BridgeException;
import io.gradring.core.Call;
import io.gradring.core.Health;
import io.gradring.core.RankFailure;
import io.gradring.core.Rendezvous;
import io.gradring.core.Waiter;
import io.gradring.transport.MeshOptions.Transport;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank's sockets and shared memory to all others, which all of its groups use and it owns. */
public final class Mesh implements AutoCloseable {
  private static final int SOCKETS_BETWEEN_HOSTS = 2;

  private record Probe(String problem) {}

  final MeshOptions options;
  final Health health;
  final Waiter waiter;

  /** Counts this rank's calls in all groups. */
  long serial;

  private final List<Group> groups = new ArrayList<>();
  private final @Nullable PeerArena[] peerArenas;
  private final int[] hosts;
  private final int[] processes;
  private final int[] domains;
  private Link[][] links = {};
  private List<Card> cards = List.of();
  private @Nullable SharedArena arena;
  private String sharingProblem = "";

  private Mesh(MeshOptions options, Health health) {
    this.options = options;
    this.health = health;
    this.waiter = new Waiter(health, options.callLimit());
    this.peerArenas = new PeerArena[options.size()];
    this.hosts = new int[options.size()];
    this.processes = new int[options.size()];
    this.domains = new int[options.size()];
  }

  public static Mesh join(MeshOptions options, Health health, Rendezvous rendezvous) {
    Mesh mesh = new Mesh(options, health);
    try {
      mesh.start(rendezvous);
      return mesh;
    } catch (IOException e) {
      mesh.close();
      throw new RankFailure(
          RankFailure.Kind.OWN,
          "cannot open sockets: " + e.getMessage() + ". Check the limit on open files",
          e);
    } catch (RuntimeException e) {
      mesh.close();
      throw e;
    }
  }

  public Group world() {
    return groups.get(0);
  }

  /** Where tensors can live so that the host's other ranks read them in place. */
  public Optional<SharedArena> arena() {
    return Optional.ofNullable(arena);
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

  /** Tells every peer that this rank's worker has returned, and waits to hear the same. */
  public void finish(Call finish) {
    new Farewell(this, finish).run();
  }

  @Override
  public void close() {
    groups.forEach(Group::close);
    Arrays.stream(links).flatMap(Arrays::stream).forEach(Link::close);
    closeArenas();
  }

  Group newGroup(int[] members, Rendezvous rendezvous) {
    Group group = new Group(this, members);
    groups.add(group);
    group.shareBoard(rendezvous);
    return group;
  }

  int size() {
    return hosts.length;
  }

  int hostOf(int rank) {
    return hosts[rank];
  }

  int processOf(int rank) {
    return processes[rank];
  }

  /** Ranks of one domain share memory. */
  int domainOf(int rank) {
    return domains[rank];
  }

  Link link(int peer, int lane) {
    return links[peer][lane];
  }

  int lanesBetween(int rank, int peer) {
    int automatic = hosts[rank] == hosts[peer] ? 1 : SOCKETS_BETWEEN_HOSTS;
    return rank == peer ? 0 : options.socketsPerPeer() > 0 ? options.socketsPerPeer() : automatic;
  }

  SharedArena ownArena() {
    return Objects.requireNonNull(arena);
  }

  PeerArena arenaOf(int peer) {
    return Objects.requireNonNull(peerArenas[peer]);
  }

  boolean sharesMemoryWith(int peer) {
    return peerArenas[peer] != null;
  }

  /** How many collectives this rank has begun in groups that hold {@code peer}. */
  long callsSharedWith(int peer) {
    long calls = 0;
    for (int i = 0; i < groups.size(); i++) {
      calls += groups.get(i).callsSharedWith(peer);
    }
    return calls;
  }

  String name(int rank) {
    return "rank " + rank + " on " + cards.get(rank).hostName();
  }

  private void start(Rendezvous rendezvous) throws IOException {
    createArena();
    try (Connector connector = new Connector(options, health)) {
      cards = rendezvous.exchange(card(connector.port()), Card.class);
      List<String> identities = cards.stream().map(Card::hostIdentity).toList();
      Arrays.setAll(hosts, rank -> identities.indexOf(identities.get(rank)));
      List<String> jvms = cards.stream().map(c -> c.process() + "@" + c.hostIdentity()).toList();
      Arrays.setAll(processes, rank -> jvms.indexOf(jvms.get(rank)));
      int[] lanes =
          IntStream.range(0, size()).map(peer -> lanesBetween(health.rank(), peer)).toArray();
      SocketChannel[][] sockets = connector.connect(cards, lanes);
      links = new Link[size()][];
      Arrays.setAll(
          links,
          peer ->
              Arrays.stream(sockets[peer])
                  .map(socket -> new Link(socket, name(peer)))
                  .toArray(Link[]::new));
    }
    agreeOnDomains(rendezvous.exchange(new Probe(openPeerArenas()), Probe.class));
    newGroup(IntStream.range(0, size()).toArray(), rendezvous);
  }

  private void createArena() {
    try {
      arena = options.transport() == Transport.TCP || size() == 1 ? null : new SharedArena();
    } catch (IOException e) {
      sharingProblem = "no shared memory: " + e.getMessage();
    } catch (BridgeException noBridge) {
      sharingProblem = "shared memory needs the native bridge";
    }
  }

  private Card card(int port) {
    return new Card(
        options.hostName(),
        options.hostIdentity(),
        options.address().getHostAddress(),
        port,
        ProcessHandle.current().pid(),
        arena == null ? -1 : arena.descriptor(),
        arena == null ? 0 : arena.token());
  }

  /** Returns why this rank cannot share memory with its host's other ranks, or nothing. */
  private String openPeerArenas() {
    try {
      for (int peer = 0; arena != null && peer < size(); peer++) {
        if (peer != health.rank() && hosts[peer] == hosts[health.rank()]) {
          peerArenas[peer] = new PeerArena(cards.get(peer));
        }
      }
      return sharingProblem;
    } catch (IOException e) {
      return "no shared memory: " + e.getMessage();
    }
  }

  /** A host's ranks share memory only if every one of them reached all the others'. */
  private void agreeOnDomains(List<Probe> probes) {
    boolean[] apart = new boolean[size()];
    for (int rank = 0; rank < size(); rank++) {
      String problem = probes.get(rank).problem();
      apart[hosts[rank]] |= options.transport() == Transport.TCP || !problem.isEmpty();
      sharingProblem = sharingProblem.isEmpty() ? problem : sharingProblem;
    }
    Arrays.setAll(domains, rank -> apart[hosts[rank]] ? rank : hosts[rank]);
    if (options.transport() == Transport.SHM
        && Arrays.stream(domains).anyMatch(domain -> domain != 0)) {
      throw RankFailure.own(
          "the ranks cannot all share memory ("
              + (sharingProblem.isEmpty() ? "they are on several hosts" : sharingProblem)
              + "). Set spark.gradring.host.transport to auto");
    }
    if (Arrays.stream(domains).filter(domain -> domain == domains[health.rank()]).count() == 1) {
      closeArenas();
    }
  }

  private void closeArenas() {
    for (int peer = 0; peer < peerArenas.length; peer++) {
      PeerArena view = peerArenas[peer];
      peerArenas[peer] = null;
      if (view != null) {
        view.close();
      }
    }
    arena().ifPresent(SharedArena::close);
    arena = null;
  }
}
