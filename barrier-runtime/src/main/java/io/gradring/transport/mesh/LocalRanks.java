package io.gradring.transport.mesh;

import io.gradring.transport.shm.HostArenas;
import io.gradring.transport.shm.SharedArena;
import io.gradring.transport.tcp.Connector;
import io.gradring.transport.tcp.PeerAddress;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the ranks of one run have in common within a JVM: one port, one table of addresses, and one
 * mapping of each rank of the host. Whichever rank reaches a stage of the start first does its work
 * for all.
 */
final class LocalRanks implements AutoCloseable {
  /** What follows from the ranks' addresses. */
  record Placement(RankDirectory directory, LinkOpener opener, String sharingProblem) {}

  final HostArenas arenas;

  private final MeshOptions options;
  private final ProcessLimits limits;
  private final long token = ThreadLocalRandom.current().nextLong();
  private final Connector connector;
  private final Map<Integer, LinkTable> tables = new ConcurrentHashMap<>();

  /** The same, for a step to go through without allocating. */
  private final List<LinkTable> tableList = new CopyOnWriteArrayList<>();

  private final AtomicInteger asleepInSteps = new AtomicInteger();
  private @Nullable Placement placement;
  private @Nullable List<GroupTopology.Location> locations;

  LocalRanks(MeshOptions options, ProcessLimits limits) {
    this.options = options;
    this.limits = limits;
    this.arenas = new HostArenas(options.size(), token);
    this.connector = new Connector(options.connect());
  }

  PeerAddress addressOf(int rank) {
    Optional<SharedArena> arena = arenas.findLocal(rank);
    return new PeerAddress(
        options.hostName(),
        options.hostIdentity(),
        options.connect().address().getHostAddress(),
        connector.port(),
        ProcessHandle.current().pid(),
        token,
        arena.isPresent() ? arenas.descriptor() : -1,
        arena.map(SharedArena::offset).orElse(0L));
  }

  /** Refuses a run that cannot fit the process's limits, maps the host's ranks, and takes calls. */
  synchronized Placement place(int rank, List<PeerAddress> addresses) {
    if (placement == null) {
      RankDirectory directory = new RankDirectory(options, addresses);
      LinkOpener opener = new LinkOpener(directory, rank, tables, connector, limits);
      opener.checkFiles();
      if (arenas.has(rank)) {
        limits.checkMappings(directory.ranksOnHostOf(rank).length);
      }
      if (opener.needsSockets()) {
        connector.start(opener, directory.size());
      } else {
        connector.close();
      }
      placement =
          new Placement(directory, opener, arenas.has(rank) ? openPeerArenas(directory, rank) : "");
    }
    return placement;
  }

  /** Gives a rank its links. It must have them before any peer can learn that it is ready. */
  LinkTable newLinkTable(int rank, RankDirectory directory) {
    LinkTable table = new LinkTable(directory.size(), directory.checkLane() + 1);
    tables.put(rank, table);
    tableList.add(table);
    return table;
  }

  synchronized List<GroupTopology.Location> locate(Supplier<List<GroupTopology.Location>> compute) {
    if (locations == null) {
      locations = compute.get();
    }
    return locations;
  }

  /** Sleeps until a rank of this JVM has seen the step complete, at the longest for so long. */
  void sleepInStep(LinkTable own, long step, long nanos) {
    own.awaitedStep = step;
    asleepInSteps.incrementAndGet();
    own.poller.park(nanos);
    asleepInSteps.decrementAndGet();
    own.awaitedStep = 0;
  }

  void stepCompleted(long step) {
    if (asleepInSteps.get() > 0) {
      for (int i = 0; i < tableList.size(); i++) {
        LinkTable table = tableList.get(i);
        if (table.awaitedStep == step) {
          table.poller.wake();
        }
      }
    }
  }

  /** Has no effect on a rank of another JVM. */
  void wake(int rank) {
    LinkTable table = tables.get(rank);
    if (table != null) {
      table.poller.wake();
    }
  }

  @Override
  public void close() {
    connector.close();
    arenas.close();
  }

  /** Returns why this JVM cannot share memory with its host's other ranks, or nothing. */
  private String openPeerArenas(RankDirectory directory, int rank) {
    int[] onHost = directory.ranksOnHostOf(rank);

    try {
      for (int peer : onHost) {
        PeerAddress other = directory.address(peer);
        if (other.memoryFile() < 0) {
          throw new IOException("a rank on " + other.hostName() + " has no shared memory");
        } else if (directory.inOneJvm(rank, peer)) {
          arenas
              .findLocal(peer)
              .orElseThrow()
              .limitTensors(limits.sharedTensorsPerRank(onHost.length));
        } else {
          arenas.openPeer(
              peer, other.process(), other.memoryFile(), other.jvmToken(), other.memoryOffset());
        }
      }
      return "";
    } catch (IOException e) {
      return "no shared memory: " + e.getMessage();
    }
  }
}
