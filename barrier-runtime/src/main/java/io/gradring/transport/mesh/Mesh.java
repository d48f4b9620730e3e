package io.gradring.transport.mesh;

import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Waiter;
import io.gradring.transport.link.Link;
import io.gradring.transport.shm.HostArenas;
import io.gradring.transport.tcp.Connector;
import java.io.IOException;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * One rank's links and shared memory to the others. A link opens when either end first uses it. The
 * mesh owns the rank's links, and knows nothing of calls.
 */
public final class Mesh implements AutoCloseable {
  private final MeshOptions options;
  private final RankHealth health;
  private final Waiter waiter;
  private final LocalRanks local;
  private final RankDirectory directory;
  private final LinkOpener opener;
  private final LinkTable links;
  private final GroupTopology world;
  private final String sharingProblem;

  Mesh(
      MeshOptions options,
      RankHealth health,
      LocalRanks local,
      LocalRanks.Placement placement,
      LinkTable links,
      GroupTopology world,
      String sharingProblem) {
    this.options = options;
    this.health = health;
    this.waiter = new Waiter(health, options.callTimeout());
    this.local = local;
    this.directory = placement.directory();
    this.opener = placement.opener();
    this.links = links;
    this.world = world;
    this.sharingProblem = sharingProblem;
  }

  /**
   * Returns once this rank is connected to its neighbours in the ring and the tree of all ranks.
   */
  public static Mesh join(MeshOptions options, RankHealth health, Rendezvous rendezvous) {
    return MeshStart.run(options, health, rendezvous);
  }

  public GroupTopology world() {
    return world;
  }

  public int rank() {
    return world.rank();
  }

  public int size() {
    return world.size();
  }

  public HostArenas arenas() {
    return local.arenas;
  }

  /** The waiter of blocking calls, which come one at a time. */
  public Waiter waiter() {
    return waiter;
  }

  public int slotBytes() {
    return options.slotBytes();
  }

  /** A lane is one of the streams to a peer. Lane 0 carries the signatures of blocking calls. */
  public Link link(int peer, int lane) {
    Link link = links.find(peer, lane);
    return link != null ? link : Objects.requireNonNull(opener.link(rank(), peer, lane));
  }

  /** Lane 0 to each peer that has one, whichever end opened it. The list only grows. */
  public List<Link> openLinks() {
    return links.firstLanes();
  }

  /** Takes over the channels. A rank has one relay at most, which its caller must close. */
  public MessageRelay relayMessages(ReadableByteChannel outgoing, WritableByteChannel incoming) {
    MessageRelay relay = new MessageRelay(this, health, options.callTimeout(), outgoing, incoming);
    relay.start();
    return relay;
  }

  Link messageLink(int peer) {
    return link(peer, directory.messageLane());
  }

  List<Link> messageLinks() {
    return links.messageLinks();
  }

  /** A link apart from those of calls and messages, for the check of another library's calls. */
  public Link checkLink(int peer) {
    return link(peer, directory.checkLane());
  }

  /** The check links that are open, whichever end opened them. */
  public List<Link> checkLinks() {
    return links.checkLinks();
  }

  /** Fails if a rank has gone that this one has a link to, or was in another call earlier. */
  public void checkConnections() {
    openLinks().forEach(Link::readAhead);
    exchangeDeferredSignatures();
  }

  /** Sends and checks what it can, and returns whether nothing is left. */
  public boolean exchangeDeferredSignatures() {
    boolean done = true;
    for (Link link : openLinks()) {
      done &= link.flush();
      done &= link.checkExpected() == 0;
    }
    return done;
  }

  public int lanesBetween(int rank, int peer) {
    return directory.lanesBetween(rank, peer);
  }

  public String name(int rank) {
    return directory.name(rank);
  }

  /** The peer's name in a wait's message, with advice if the wait is for a connection. */
  public String nameAwaited(int peer) {
    Link link = links.find(peer, 0);
    return link == null || link.pipe().isConnected()
        ? name(peer)
        : "a connection with " + directory.address(peer).describe(peer) + ". " + Connector.REMEDY;
  }

  /** Sleeps until a link that was stuck can go on, at the longest for about so long. */
  public void sleep(long nanos) {
    try {
      List<Link> all = links.all();
      for (int i = 0; i < all.size(); i++) {
        all.get(i).pipe().prepareSleep();
      }
      links.poller.sleep(nanos);
    } catch (IOException e) {
      throw RankFailure.cannotOpen("a selector", e);
    }
  }

  /** Sleeps until a rank of this JVM calls {@link #wake}, at the longest for so long. */
  public void sleepOnMemory(long nanos) {
    links.poller.park(nanos);
  }

  /** As {@link #sleepOnMemory}, but {@link #stepCompleted} also ends it. */
  public void sleepInStep(long step, long nanos) {
    local.sleepInStep(links, step, nanos);
  }

  public void stepCompleted(long step) {
    local.stepCompleted(step);
  }

  public void wake(int peer) {
    local.wake(peer);
  }

  public String describe() {
    if (size() == 1) {
      return "one rank";
    }
    long domains = Arrays.stream(world.domains()).distinct().count();
    String streams = opener.needsSockets() ? "TCP" : "pipes in memory";
    String how =
        domains == 1 ? "shared memory" : domains == size() ? streams : "shared memory and TCP";
    return how + (sharingProblem.isEmpty() ? "" : " (" + sharingProblem + ")");
  }

  @Override
  public void close() {
    if (!links.isClosed()) {
      links.close();
      options.process().leave(options);
    }
  }
}
