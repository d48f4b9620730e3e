package io.gradring.transport.mesh;

import io.gradring.failure.RankFailure;
import io.gradring.transport.link.Link;
import io.gradring.transport.link.MemoryPipe;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.link.Poller;
import io.gradring.transport.tcp.Connector;
import io.gradring.transport.tcp.SocketPipe;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Opens the links of a JVM's ranks: through memory among themselves, and by sockets to others. */
final class LinkOpener implements Connector.Pipes {
  /** Where ranks share memory, their link carries little more than signatures. */
  private static final int MEMORY_PIPE_BYTES = 16 << 10;

  /** The link for messages carries their data too. */
  private static final int MESSAGE_PIPE_BYTES = 512 << 10;

  /** A rank has two neighbours in a ring, and the ranks of a tree have two on average. */
  private static final int RING_AND_TREE_PEERS = 4;

  /** The peers that collectives other than allToAll may add for each doubling of the hosts. */
  private static final int PEERS_PER_DOUBLING = 5;

  /** The connector's selector, and the file of the JVM's shared memory. */
  private static final int FILES_PER_JVM = Poller.DESCRIPTORS + 2;

  private final RankDirectory directory;
  private final Map<Integer, LinkTable> tables;
  private final Connector connector;
  private final ProcessLimits limits;
  private final long ranksInJvm;
  private final long socketPeers;

  /** What the run needs here besides sockets. */
  private final long otherFiles;

  private long sockets;

  /** {@code rank} is any of this JVM's. */
  LinkOpener(
      RankDirectory directory,
      int rank,
      Map<Integer, LinkTable> tables,
      Connector connector,
      ProcessLimits limits) {
    this.directory = directory;
    this.tables = tables;
    this.connector = connector;
    this.limits = limits;
    int[] onHost = directory.ranksOnHostOf(rank);
    this.ranksInJvm =
        Arrays.stream(onHost).filter(other -> directory.inOneJvm(rank, other)).count();
    this.socketPeers = (long) directory.size() - directory.ranksWithoutSocket(rank);
    long jvmsOnHost =
        Arrays.stream(onHost)
            .mapToLong(other -> directory.address(other).jvmToken())
            .distinct()
            .count();
    this.otherFiles =
        FILES_PER_JVM + jvmsOnHost + (needsSockets() ? ranksInJvm * Poller.DESCRIPTORS : 0);
  }

  boolean needsSockets() {
    return socketPeers > 0;
  }

  /** Fails unless the process has room for the links that the collectives will open. */
  void checkFiles() {
    int doublings = Integer.SIZE - Integer.numberOfLeadingZeros(directory.expectedDomains() - 1);
    long usual =
        (long) PEERS_PER_DOUBLING * doublings + (long) RING_AND_TREE_PEERS * directory.maxLanes();
    long files = otherFiles + Math.min(ranksInJvm * usual, maxSockets());
    if (!limits.hasRoomForFiles(files)) {
      throw limits.tooFewFiles(
          "for " + ranksInJvm + " of the run's " + directory.size() + " ranks", files);
    }
  }

  /** Returns the link of a rank of this JVM, or null if that rank has left. */
  synchronized @Nullable Link link(int rank, int peer, int lane) {
    LinkTable own = Objects.requireNonNull(tables.get(rank));
    if (own.isClosed()) {
      return null;
    }
    if (own.find(peer, lane) == null) {
      own.add(
          directory.needsSocket(rank, peer)
              ? socket(own, rank, peer, lane)
              : memory(own, rank, peer, lane),
          peer,
          lane,
          directory.name(peer));
    }
    return own.find(peer, lane);
  }

  @Override
  public @Nullable SocketPipe open(int rank, int peer, int lane) {
    boolean exists =
        tables.containsKey(rank)
            && peer >= 0
            && peer < directory.size()
            && (lane < directory.lanesBetween(rank, peer)
                || (peer != rank
                    && (lane == directory.messageLane() || lane == directory.checkLane())));
    Link link = exists ? link(rank, peer, lane) : null;
    return link == null ? null : Connector.socketOf(link.pipe());
  }

  private Pipe socket(LinkTable own, int rank, int peer, int lane) {
    RankFailure refusal =
        limits.hasRoomForFiles(otherFiles + ++sockets)
            ? null
            : limits.tooFewFiles(
                "for a link between every two ranks, as allToAll or many sends open them",
                otherFiles + maxSockets());
    return connector.newPipe(rank, peer, lane, directory.address(peer), own.poller, refusal);
  }

  private Pipe memory(LinkTable own, int rank, int peer, int lane) {
    LinkTable other = Objects.requireNonNull(tables.get(peer));
    int bytes = lane == directory.messageLane() ? MESSAGE_PIPE_BYTES : MEMORY_PIPE_BYTES;
    MemoryPipe pipe = new MemoryPipe(bytes, own.poller, other.poller);
    other.add(pipe.otherEnd(), rank, lane, directory.name(rank));
    return pipe;
  }

  private long maxSockets() {
    return ranksInJvm * socketPeers * directory.maxLanes();
  }
}
