package io.gradring.transport.mesh;

import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * Where the ranks of one group are. A host, a process and a shared-memory domain each go by a
 * number that their ranks have in common. A domain is normally a host.
 */
public final class GroupTopology {
  /** Where one rank of the run is. */
  record Location(int host, int process, int domain) {}

  private static final int TREE_CHILDREN = 8;

  private final List<Location> world;
  private final int[] members;
  private final BitSet membership = new BitSet();
  private final int rank;
  private final boolean inOneDomain;

  GroupTopology(List<Location> world, int[] members, int ownWorldRank) {
    this.world = world;
    this.members = members;
    this.rank = ranks().filter(member -> members[member] == ownWorldRank).findFirst().orElseThrow();
    this.inOneDomain = Arrays.stream(domains()).distinct().count() == 1;
    Arrays.stream(members).forEach(membership::set);
  }

  /** The topology of some of these ranks, which must include this one. */
  public GroupTopology subgroup(int[] ranks) {
    return new GroupTopology(
        world, Arrays.stream(ranks).map(this::worldRank).toArray(), members[rank]);
  }

  public int rank() {
    return rank;
  }

  public int size() {
    return members.length;
  }

  /** The member's rank in the whole run. */
  public int worldRank(int member) {
    return members[member];
  }

  public boolean contains(int worldRank) {
    return membership.get(worldRank);
  }

  /** The member that is so far after this rank, in a ring. */
  public int neighbour(int distance) {
    return Math.floorMod(rank + distance, members.length);
  }

  /** The world ranks before and after this one in a ring of the members. */
  public int[] ringNeighbours() {
    return IntStream.of(-1, 1)
        .map(this::neighbour)
        .filter(member -> member != rank)
        .distinct()
        .map(this::worldRank)
        .toArray();
  }

  /** The world rank above this one in a tree of the members, whose root is the first. */
  public OptionalInt treeParent() {
    return rank == 0 ? OptionalInt.empty() : OptionalInt.of(worldRank((rank - 1) / TREE_CHILDREN));
  }

  /** The world ranks below this one in that tree. */
  public int[] treeChildren() {
    return IntStream.rangeClosed(
            TREE_CHILDREN * rank + 1, Math.min(TREE_CHILDREN * (rank + 1), size() - 1))
        .map(this::worldRank)
        .toArray();
  }

  public int[] hosts() {
    return ranks().map(member -> location(member).host()).toArray();
  }

  public int[] domains() {
    return ranks().map(member -> location(member).domain()).toArray();
  }

  public boolean isInOneDomain() {
    return inOneDomain;
  }

  /** The member's place among the members on its host. */
  public int localRank(int member) {
    return (int)
        IntStream.range(0, member)
            .filter(other -> location(other).host() == location(member).host())
            .count();
  }

  /** How many members are on this rank's host. */
  public int localSize() {
    return alike(Location::host).length;
  }

  /** The members that share memory with this rank, itself included. */
  public int[] membersInDomain() {
    return alike(Location::domain);
  }

  /** The members in this rank's JVM, itself included. */
  public int[] membersInProcess() {
    return alike(Location::process);
  }

  /** Whether the member's JVM holds another rank of the run, in this group or outside it. */
  public boolean sharesProcess(int member) {
    return world.stream().filter(other -> other.process() == location(member).process()).count()
        > 1;
  }

  private int[] alike(ToIntFunction<Location> level) {
    int own = level.applyAsInt(location(rank));
    return ranks().filter(member -> level.applyAsInt(location(member)) == own).toArray();
  }

  private Location location(int member) {
    return world.get(members[member]);
  }

  private IntStream ranks() {
    return IntStream.range(0, members.length);
  }
}
