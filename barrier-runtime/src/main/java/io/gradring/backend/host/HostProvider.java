package io.gradring.backend.host;

import io.gradring.Backend;
import io.gradring.backend.host.algorithm.AlgorithmThresholds;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.failure.RankHealth;
import io.gradring.spi.BackendProvider;
import io.gradring.spi.RankBackend;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.Rendezvous;
import java.util.function.Supplier;

/**
 * Starts the host backend.
 *
 * @param loops chosen only as a rank starts, so that a driver need not load the native bridge
 * @param sharedLimit how many bytes of a rank's tensors its host's other ranks may map
 */
public record HostProvider(
    Supplier<CpuLoops> loops, AlgorithmThresholds thresholds, long sharedLimit, int socketsPerPeer)
    implements BackendProvider {
  /** A provider with the fastest loops and the measured thresholds. */
  public static HostProvider tuned(long sharedLimit, int socketsPerPeer) {
    return new HostProvider(
        CpuLoops::fastest, AlgorithmThresholds.MEASURED, sharedLimit, socketsPerPeer);
  }

  @Override
  public Backend backend() {
    return Backend.HOST;
  }

  @Override
  public boolean needsGpu() {
    return false;
  }

  @Override
  public RankBackend start(RankTransport transport, RankHealth health, Rendezvous rendezvous) {
    return new HostBackend(transport, loops.get(), thresholds, sharedLimit);
  }
}
