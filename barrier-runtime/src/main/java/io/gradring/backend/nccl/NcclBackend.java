package io.gradring.backend.nccl;

import io.gradring.Backend;
import io.gradring.backend.gpu.DetachedThread;
import io.gradring.backend.gpu.GpuDevice;
import io.gradring.backend.gpu.GpuRuntime;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.signature.CallSignature;
import io.gradring.spi.Collectives;
import io.gradring.spi.Device;
import io.gradring.spi.RankBackend;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.Rendezvous;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The NCCL backend on one rank. */
public final class NcclBackend implements RankBackend {

  private static final Logger LOG = LoggerFactory.getLogger(NcclBackend.class);
  private static final long RELEASE_SECONDS = 60;
  private static final long RELEASE_SECONDS_AFTER_FAILURE = 3;

  final Nccl nccl;
  final RankHealth health;
  final NcclOptions options;
  final Gpu gpu;
  final GpuDevice device;
  final QueuedCalls queued;

  private final RankTransport transport;

  private final List<NcclCommunicator> communicators = new CopyOnWriteArrayList<>();
  private @Nullable Collectives world;

  /**
   * The failing thread records its failure only after the abort, which the watchdog may see first.
   */
  private volatile @Nullable RuntimeException causeOfAbort;

  private boolean finished;

  /**
   * Takes over the runtime's GPU and, if it returns, {@code transport}. {@link #connect} must
   * follow.
   */
  public NcclBackend(
      RankTransport transport,
      Nccl nccl,
      GpuRuntime runtime,
      RankHealth health,
      NcclOptions options) {
    this.transport = transport;
    this.nccl = nccl;
    this.health = health;
    this.options = options;
    this.gpu = runtime.gpu();
    this.queued = new QueuedCalls(this, transport.newQueuedCallCheck());
    int inProcess = transport.world().topology().membersInProcess().length;
    try {
      this.device =
          new GpuDevice(Backend.NCCL, runtime, health, options.callTimeout(), queued, inProcess);
    } catch (BridgeException e) {
      // Pinned memory can run out. On CUDA, what was made so far goes with the context.
      gpu.close();
      throw e;
    }
  }

  /** Starts the communicator of all ranks, and leaves the GPU current on the calling thread. */
  public void connect(Rendezvous rendezvous) {
    world = new NcclCollectives(this, transport.world(), rendezvous);
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public Collectives world() {
    return Objects.requireNonNull(world);
  }

  @Override
  public void synchronize() {
    device.join();
    device.synchronize();
  }

  @Override
  public RankTransport transport() {
    return transport;
  }

  @Override
  public void finish(CallSignature call) {
    synchronize();
    queued.stop();
    transport.finish(call);
    finished = true;
  }

  @Override
  public String describe() {
    return nccl.name()
        + " "
        + nccl.version()
        + " on GPU "
        + gpu.ordinal()
        + " ("
        + gpu.name()
        + ", "
        + gpu.driver()
        + ")";
  }

  /**
   * Work that is stuck on the GPU blocks every release, so the rank waits for that only so long.
   */
  @Override
  public void close() {
    queued.stop();
    transport.close();
    CompletableFuture<Void> aborted = abort();
    long seconds = finished ? RELEASE_SECONDS : RELEASE_SECONDS_AFTER_FAILURE;
    try {
      new DetachedThread("gpu-release", gpu)
          .finishWith(() -> release(aborted))
          .orTimeout(seconds, TimeUnit.SECONDS)
          .join();
    } catch (CompletionException e) {
      LOG.warn(
          "Rank {} leaves before GPU {} is released: work on it is stuck or has failed. If that"
              + " lasts, restart the executor",
          health.rank(),
          gpu.ordinal(),
          e.getCause());
    }
    gpu.clearCurrent();
  }

  NcclCommunicator newCommunicator() {
    communicators.add(new NcclCommunicator(nccl, gpu));
    return communicators.get(communicators.size() - 1);
  }

  /** Fails unless the results of the kernels that have ended can be trusted. */
  void checkCommunicators() {
    try {
      for (NcclCommunicator communicator : communicators) {
        communicator.checkAsyncError();
        communicator.checkNotAborted();
      }
    } catch (RankFailure noticed) {
      throw Objects.requireNonNullElse(causeOfAbort, noticed);
    }
  }

  /** Aborts after a failure that the caller goes on to throw. */
  void abortAfter(Throwable cause) {
    if (causeOfAbort == null && cause instanceof RuntimeException first) {
      causeOfAbort = first;
    }
    CompletableFuture<Void> unused = abort();
  }

  /** Records a failure that no caller is there to receive, and aborts. */
  void failAndAbort(String operation, Throwable cause) {
    health.fail(operation, cause);
    CompletableFuture<Void> unused = abort();
  }

  /** Starts to abort all communicators, so that no kernel stays stuck while the worker unwinds. */
  private CompletableFuture<Void> abort() {
    return CompletableFuture.allOf(
        communicators.stream().map(NcclCommunicator::abort).toArray(CompletableFuture[]::new));
  }

  private void release(CompletableFuture<Void> aborted) {
    try (gpu) {
      aborted.join();
      queued.close();
      device.close();
    }
  }
}
