package io.gradring.transport.collective;

import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/**
 * A group in two levels, as one rank sees it. The ranks of a domain meet in shared slots. Between
 * domains a rank talks only to its counterparts, which have the same place. Place 0 is the leader.
 */
public final class Hierarchy {
  private final PeerStreams group;
  private final DomainLayout layout;
  private final DomainSteps local;
  private final PeerStreams counterparts;
  private final Exchange exchange;
  private final boolean overNetwork;
  private final Radix radix;

  public Hierarchy(PeerStreams group, GroupTopology topology, @Nullable SharedSlots slots) {
    this.group = group;
    this.layout = new DomainLayout(topology.domains());
    this.local = new DomainSteps(slots);
    this.counterparts = new PeerSubset(group, layout.counterparts(layout.placeOf(group.rank())));
    this.exchange = new Exchange(counterparts);
    this.overNetwork = topology.localSize() < topology.size();
    // On loopback a message costs more than its latency does.
    this.radix = Radix.of(layout.domains(), overNetwork ? Radix.MAX_BETWEEN_HOSTS : 2);
  }

  /** All ranks. */
  public PeerStreams group() {
    return group;
  }

  public DomainLayout layout() {
    return layout;
  }

  public int domain() {
    return layout.domainOf(group.rank());
  }

  public int place() {
    return layout.placeOf(group.rank());
  }

  public boolean isLeader() {
    return place() == 0;
  }

  public DomainSteps local() {
    return local;
  }

  /** One rank of each domain, numbered by domain. Only a place that all domains have may use it. */
  public PeerStreams counterparts() {
    return counterparts;
  }

  /** The exchange for steps among the {@link #counterparts}. */
  public Exchange exchange() {
    return exchange;
  }

  public Radix radix() {
    return radix;
  }

  public boolean isOverNetwork() {
    return overNetwork;
  }
}
