package io.gradring.transport;

import io.gradring.bridge.MemoryFile;
import io.gradring.bridge.NativeBuffer;
import io.gradring.core.Call;
import io.gradring.core.RankFailure;
import io.gradring.core.Rendezvous;
import io.gradring.core.Waiter;
import io.gradring.transport.SharedArena.Slab;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Some of a mesh's ranks, and the check that they are all in the same call.
 *
 * <p>A signature goes ahead of a call's first bytes on each socket, and with each step on the
 * board. Ranks that differ may choose algorithms that never meet, so over sockets each rank also
 * checks its predecessor in rank order: if any two differ, two neighbours do.
 */
public final class Group implements Peers, Waiter.Subject {
  private record BoardPlace(long offset) {}

  private final Mesh mesh;
  private final int[] members;
  private final BitSet membership = new BitSet();
  private final int rank;
  private final boolean inOneDomain;
  private final Pairing pairing;
  private final Call theirs = new Call();
  private final NativeBuffer token = new NativeBuffer(2);
  private @Nullable Slab boardMemory;
  private @Nullable Board board;
  private Call call = new Call();
  private long begun;
  private int awaited;

  Group(Mesh mesh, int[] members) {
    this.mesh = mesh;
    this.members = members;
    this.rank = indexOf(members, mesh.health.rank());
    this.inOneDomain = Arrays.stream(domains()).distinct().count() == 1;
    this.pairing = new Pairing(mesh);
    Arrays.stream(members).forEach(membership::set);
  }

  @Override
  public int rank() {
    return rank;
  }

  @Override
  public int size() {
    return members.length;
  }

  /** For each rank, a number that the ranks on its host share. */
  public int[] hosts() {
    return Arrays.stream(members).map(mesh::hostOf).toArray();
  }

  /** For each rank, a number that the ranks on its board share. */
  public int[] domains() {
    return Arrays.stream(members).map(mesh::domainOf).toArray();
  }

  /** For each rank, a number that the ranks in its JVM share. */
  public int[] processes() {
    return Arrays.stream(members).map(mesh::processOf).toArray();
  }

  /** Whether this member's JVM holds another rank of the run, in this group or outside it. */
  public boolean sharesProcess(int member) {
    int process = mesh.processOf(members[member]);
    return IntStream.range(0, mesh.size()).filter(r -> mesh.processOf(r) == process).count() > 1;
  }

  public boolean isInOneDomain() {
    return inOneDomain;
  }

  /** Null for a rank that shares memory with no other member. */
  public @Nullable Board board() {
    return board;
  }

  public Group subgroup(int[] ranks, Rendezvous rendezvous) {
    return mesh.newGroup(Arrays.stream(ranks).map(member -> members[member]).toArray(), rendezvous);
  }

  /** Starts a collective, which must be followed by {@link #end} or {@link #abandon}. */
  public void begin(Call next) {
    call = next;
    begun++;
    mesh.serial++;
    mesh.waiter.reset();
  }

  public void end() {
    if (inOneDomain) {
      return;
    }
    while (!greetSuccessor()) {
      pace(false, neighbour(1));
    }
    while (!isChecked(neighbour(-1))) {
      pace(false, neighbour(-1));
    }
  }

  /** Tells the peers that read this rank's memory that the call has failed. */
  public void abandon() {
    if (board != null) {
      board.withdraw();
    }
  }

  /** Returns once every rank is known to be in the current call. */
  public void agree() {
    if (inOneDomain && board != null) {
      board.sync();
      return;
    }
    for (int distance = 1; distance < size(); distance *= 2) {
      exchange(
          neighbour(distance), token.address(), 1, neighbour(-distance), token.address() + 1, 1);
    }
  }

  /** A whole call that returns every rank's bytes. */
  public List<byte[]> allGatherBytes(Call next, byte[] mine) {
    begin(next);
    List<byte[]> all = ByteGather.run(this, mine);
    end();
    return all;
  }

  /** A whole call that checks each half against its peer's, and moves its bytes. */
  public void transfer(@Nullable Call sending, long send, @Nullable Call receiving, long receive) {
    int to = sending == null ? -1 : members[sending.root()];
    int from = receiving == null ? -1 : members[receiving.root()];
    pairing.run(sending, to, send, receiving, from, receive);
  }

  /** For transfers whose bytes go another way. A slow wait runs {@code inspection}. */
  public TransferHandshake newHandshake(Runnable inspection) {
    return new TransferHandshake(mesh, members, token, inspection);
  }

  /** Fails if a member has gone. For waits on something other than this group. */
  public void checkConnections() {
    for (int member : members) {
      if (member != members[rank]) {
        mesh.link(member, 0).readAhead();
      }
    }
  }

  @Override
  public int lanes(int first, int second) {
    return mesh.lanesBetween(members[first], members[second]);
  }

  @Override
  public long send(int peer, int lane, long address, long bytes) {
    return (lane == 0 ? announced(peer) : mesh.link(members[peer], lane)).send(address, bytes);
  }

  @Override
  public long receive(int peer, int lane, long address, long bytes) {
    return lane > 0 || isChecked(peer) ? mesh.link(members[peer], lane).receive(address, bytes) : 0;
  }

  @Override
  public void pace(boolean progressed, int awaitedPeer) {
    if (progressed) {
      mesh.waiter.reset();
    } else {
      pauseForWorldRank(members[awaitedPeer]);
    }
  }

  @Override
  public String operation() {
    return call.toString();
  }

  @Override
  public boolean isForLatecomer() {
    return awaited == members[rank] || mesh.link(awaited, 0).checkedCall != mesh.serial;
  }

  @Override
  public String waitingFor() {
    return mesh.name(awaited);
  }

  /** Looks for a member that has announced a call which cannot come after this one. */
  @Override
  public void inspect() {
    for (int member : members) {
      if (member == members[rank]) {
        continue;
      }
      Link link = mesh.link(member, 0);

      if (link.checkedCall != mesh.serial && link.peek(theirs) && isAstray(member)) {
        throw call.mismatch(member, theirs);
      }
    }
    checkConnections();
  }

  Mesh mesh() {
    return mesh;
  }

  int worldRank(int member) {
    return members[member];
  }

  /** Counts a collective that puts no signature on this group's sockets or board. */
  void countQueued() {
    begun++;
  }

  Call call() {
    return call;
  }

  long callsSharedWith(int worldRank) {
    return membership.get(worldRank) ? begun : 0;
  }

  void pauseForWorldRank(int worldRank) {
    awaited = worldRank;
    if (!inOneDomain) {
      greetSuccessor();
    }
    mesh.waiter.pause(this);
  }

  void shareBoard(Rendezvous rendezvous) {
    int[] domains = domains();
    int[] local =
        IntStream.range(0, size()).filter(peer -> domains[peer] == domains[rank]).toArray();
    long bytes = Board.bytesFor(mesh.options.slotBytes());
    try {
      Slab own = local.length > 1 ? mesh.ownArena().carve(bytes, -1) : null;
      boardMemory = own;
      List<BoardPlace> places =
          rendezvous.exchange(new BoardPlace(own == null ? 0 : own.offset()), BoardPlace.class);
      if (own != null) {
        long[] bases = new long[local.length];
        for (int i = 0; i < local.length; i++) {
          bases[i] =
              local[i] == rank
                  ? own.address()
                  : mesh.arenaOf(members[local[i]]).mapFixed(places.get(local[i]).offset(), bytes);
        }
        board =
            new Board(
                this,
                mesh,
                Arrays.stream(local).map(peer -> members[peer]).toArray(),
                bases,
                indexOf(local, rank));
      }
    } catch (IOException e) {
      throw RankFailure.own(
          "out of shared memory for "
              + bytes
              + " bytes ("
              + e.getMessage()
              + "). Raise spark.executor.memoryOverhead, or set spark.gradring.host.transport to"
              + " tcp");
    }
  }

  void close() {
    if (boardMemory != null) {
      MemoryFile.unmap(boardMemory.address(), boardMemory.bytes());
    }
    token.close();
  }

  private boolean isAstray(int member) {
    if (theirs.isBetweenTwo()) {
      return theirs.sequence() < Pairing.sequence(mesh, member);
    }
    return theirs.group() == call.group()
        && theirs.sequence() <= call.sequence()
        && !call.is(theirs.position(), theirs.shape(), theirs.count());
  }

  private boolean greetSuccessor() {
    return announced(neighbour(1)).flush();
  }

  private Link announced(int peer) {
    Link link = mesh.link(members[peer], 0);
    if (link.announcedCall != mesh.serial) {
      link.announcedCall = mesh.serial;
      link.announce(call);
    }
    return link;
  }

  private boolean isChecked(int peer) {
    Link link = mesh.link(members[peer], 0);
    if (link.checkedCall != mesh.serial && link.peek(theirs)) {
      if (!call.is(theirs.position(), theirs.shape(), theirs.count())) {
        throw call.mismatch(members[peer], theirs);
      }
      link.skipSignature();
      link.checkedCall = mesh.serial;
    }
    return link.checkedCall == mesh.serial;
  }

  private int neighbour(int distance) {
    return Math.floorMod(rank + distance, size());
  }

  private static int indexOf(int[] ranks, int wanted) {
    return IntStream.range(0, ranks.length)
        .filter(i -> ranks[i] == wanted)
        .findFirst()
        .orElseThrow();
  }
}
