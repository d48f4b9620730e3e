package io.gradring.transport.mesh;

import io.gradring.failure.Timeout;
import io.gradring.transport.tcp.ConnectOptions;

/**
 * How one rank joins the others.
 *
 * @param socketsPerPeer 0 for one within a host and two between hosts
 * @param slotBytes how much a rank posts in one step through shared memory
 */
public record MeshOptions(
    int size,
    String hostName,
    String hostIdentity,
    LocalProcess process,
    ConnectOptions connect,
    Transport transport,
    int socketsPerPeer,
    int slotBytes,
    Timeout callTimeout) {
  public static final int DEFAULT_SLOT_BYTES = 256 << 10;

  /** What carries data between the ranks of one host. */
  public enum Transport {
    AUTO,
    SHM,
    TCP
  }
}
