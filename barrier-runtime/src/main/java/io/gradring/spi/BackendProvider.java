package io.gradring.spi;

import io.gradring.Backend;
import io.gradring.failure.RankHealth;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.Rendezvous;
import java.util.List;

/** All that the runtime knows of a backend before it starts. One is made from a run's settings. */
public interface BackendProvider {
  Backend backend();

  /** Whether each rank needs a GPU of its own. */
  boolean needsGpu();

  /** How many GPUs this process could give to ranks; 0 without a driver. */
  default int visibleGpus() {
    return 0;
  }

  /**
   * The PCI addresses of the GPUs that a host's ranks take in turn, or of the one that this rank
   * was assigned. Empty if there are none, or they cannot be told.
   */
  default List<String> gpuAddresses() {
    return List.of();
  }

  /** How many sockets it needs to each peer, or 0 to let the transport choose. */
  int socketsPerPeer();

  /** Starts it on one rank. It takes over {@code transport}, also if it fails. */
  RankBackend start(RankTransport transport, RankHealth health, Rendezvous rendezvous);

  /** Looks for what it needs in this process, and starts nothing. */
  default List<Prerequisite> inspect() {
    return List.of();
  }
}
