package io.gradring.transport;

import io.gradring.core.Limit;
import java.net.InetAddress;

/**
 * How one rank joins the others.
 *
 * @param firstPort with {@code lastPort}, the range to listen in; 0 for any free port
 * @param socketsPerPeer 0 for one within a host and two between hosts
 * @param slotBytes how much a rank posts in one step through shared memory
 */
public record MeshOptions(
    int size,
    Secret secret,
    String hostName,
    String hostIdentity,
    InetAddress address,
    int firstPort,
    int lastPort,
    Transport transport,
    int socketsPerPeer,
    int slotBytes,
    Limit startLimit,
    Limit callLimit) {
  public static final int DEFAULT_SLOT_BYTES = 256 << 10;

  /** What carries data between the ranks of one host. */
  public enum Transport {
    AUTO,
    SHM,
    TCP
  }
}
