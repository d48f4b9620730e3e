package io.gradring.transport.mesh;

import io.gradring.bridge.BridgeException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Waiter;
import io.gradring.transport.link.Link;
import io.gradring.transport.mesh.MeshOptions.Transport;
import io.gradring.transport.tcp.Connector;
import io.gradring.transport.tcp.PeerAddress;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One rank's way into the mesh: the rounds of the rendezvous, and its first links. */
final class MeshStart {
  /** Why a rank cannot share memory with its host's other ranks, or empty. */
  private record SharingProbe(String problem) {}

  private final MeshOptions options;
  private final RankHealth health;
  private final LocalRanks local;
  private @Nullable LinkTable links;

  private MeshStart(MeshOptions options, RankHealth health) {
    this.options = options;
    this.health = health;
    this.local = options.process().enter(options);
  }

  static Mesh run(MeshOptions options, RankHealth health, Rendezvous rendezvous) {
    MeshStart start = new MeshStart(options, health);
    try {
      return start.meet(rendezvous);
    } catch (RuntimeException | Error e) {
      start.abandon(e);
      throw e;
    }
  }

  private Mesh meet(Rendezvous rendezvous) {
    int rank = health.rank();
    String ownProblem = createArena();
    LocalRanks.Placement placement =
        local.place(rank, rendezvous.exchange(local.addressOf(rank), PeerAddress.class));
    RankDirectory directory = placement.directory();
    LinkTable table = local.newLinkTable(rank, directory);
    links = table;
    SharingProbe probe =
        new SharingProbe(ownProblem.isEmpty() ? placement.sharingProblem() : ownProblem);
    List<String> problems =
        rendezvous.exchange(probe, SharingProbe.class).stream().map(SharingProbe::problem).toList();
    GroupTopology world =
        new GroupTopology(
            local.locate(() -> directory.locations(problems)),
            IntStream.range(0, options.size()).toArray(),
            rank);
    String problem = problems.stream().filter(text -> !text.isEmpty()).findFirst().orElse("");
    if (options.transport() == Transport.SHM && !world.isInOneDomain()) {
      throw RankFailure.primary(
          "the ranks cannot all share memory ("
              + (problem.isEmpty() ? "they are on several hosts" : problem)
              + "). Set spark.gradring.host.transport to auto");
    }
    if (world.membersInDomain().length == 1) {
      local.arenas.close();
    }
    Mesh mesh = new Mesh(options, health, local, placement, table, world, problem);
    connectNeighbours(mesh, directory);
    return mesh;
  }

  /** Returns why the rank has no shared memory, or nothing. */
  private String createArena() {
    try {
      if (options.transport() != Transport.TCP && options.size() > 1) {
        local.arenas.create(health.rank());
      }
      return "";
    } catch (IOException e) {
      return "no shared memory: " + e.getMessage();
    } catch (BridgeException noBridge) {
      return "shared memory needs the native bridge";
    }
  }

  /** These links carry the news of a failure, and show at once if the network is closed. */
  private void connectNeighbours(Mesh mesh, RankDirectory directory) {
    GroupTopology world = mesh.world();
    List<Link> unconnected =
        Stream.of(
                world.ringNeighbours(), world.treeParent().stream().toArray(), world.treeChildren())
            .flatMapToInt(Arrays::stream)
            .distinct()
            .mapToObj(peer -> mesh.link(peer, 0))
            .collect(Collectors.toCollection(ArrayList::new));
    new Waiter(health, options.connect().timeout())
        .until(
            () -> {
              unconnected.removeIf(link -> link.pipe().isConnected());
              return unconnected.isEmpty();
            },
            new Waiter.Subject() {
              @Override
              public String operation() {
                return "the start";
              }

              @Override
              public String waitingFor() {
                return unconnected.stream()
                        .map(link -> directory.address(link.peer()).describe(link.peer()))
                        .collect(Collectors.joining(", ", "connections with ", ". "))
                    + Connector.REMEDY;
              }

              @Override
              public void sleep(long nanos) {
                mesh.sleep(nanos);
              }
            });
  }

  /** A cause is reported before the links close, so that it comes ahead of the peers' losses. */
  private void abandon(Throwable cause) {
    if (cause instanceof RankFailure failure && failure.kind() == RankFailure.Kind.PRIMARY) {
      RankFailure unused = health.fail("The start", failure);
      health.supervisor().awaitReport();
    }
    if (links != null) {
      links.close();
    }
    options.process().leave(options);
  }
}
