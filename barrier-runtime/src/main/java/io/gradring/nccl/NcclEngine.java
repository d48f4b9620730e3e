package io.gradring.nccl;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Cuda;
import io.gradring.bridge.Gpu;
import io.gradring.bridge.Nccl;
import io.gradring.core.Call;
import io.gradring.core.Collectives;
import io.gradring.core.Device;
import io.gradring.core.Engine;
import io.gradring.core.Health;
import io.gradring.core.Hosts;
import io.gradring.core.Rendezvous;
import io.gradring.transport.Mesh;
import io.gradring.transport.QueuedCallCheck;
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
public final class NcclEngine implements Engine {
  /** What the mesh must have. */
  public static final int SOCKETS_PER_PEER = QueuedCallCheck.SOCKETS_PER_PEER;

  private static final Logger LOG = LoggerFactory.getLogger(NcclEngine.class);
  private static final long RELEASE_SECONDS = 60;
  private static final long RELEASE_SECONDS_AFTER_FAILURE = 3;

  final Nccl nccl;
  final Health health;
  final NcclOptions options;
  final GpuDevice device;
  final QueuedCalls queued;

  private final Mesh mesh;
  private final Gpu gpu;
  private final int ordinal;
  private final List<NcclCommunicator> communicators = new CopyOnWriteArrayList<>();
  private @Nullable Collectives world;
  private @Nullable CompletableFuture<Void> aborting;

  private boolean finished;

  private NcclEngine(Mesh mesh, Nccl nccl, int ordinal, Health health, NcclOptions options) {
    this.mesh = mesh;
    this.nccl = nccl;
    this.ordinal = ordinal;
    this.health = health;
    this.options = options;
    this.gpu = new Gpu(ordinal);
    this.queued = new QueuedCalls(this, mesh);
    int[] processes = mesh.world().processes();
    int inProcess = Hosts.localSize(processes, health.rank());
    try {
      this.device = new GpuDevice(gpu, health, options, queued, inProcess);
    } catch (BridgeException e) {
      // Pinned memory can run out. What was made so far goes with the context.
      gpu.close();
      throw e;
    }
  }

  /** Takes over {@code mesh}, and leaves the rank's GPU current on the calling thread. */
  public static NcclEngine start(
      Mesh mesh, NcclOptions options, Health health, Rendezvous rendezvous) {
    NcclEngine engine = null;
    try {
      int localRank = Hosts.localRank(mesh.world().hosts(), health.rank());
      int ordinal = GpuChoice.ordinal(options.assignedGpu(), localRank);
      Nccl nccl = Libraries.nccl(options);
      NcclEnvironment.apply(nccl, options, health);
      GpuChoice.checkWithAll(ordinal, nccl, rendezvous);
      engine = new NcclEngine(mesh, nccl, ordinal, health, options);
      engine.world = new NcclCollectives(engine, mesh.world(), rendezvous);
      return engine;
    } catch (RuntimeException e) {
      // Reported first: closing tells the peers, and their echoes must not come before the cause.
      RuntimeException failure =
          health.fail(
              "The start of NCCL",
              e instanceof BridgeException
                  ? new BridgeException(
                      e.getMessage() + ". To run without GPUs, set spark.gradring.backend=host", e)
                  : e);
      if (engine == null) {
        mesh.close();
      } else {
        engine.close();
      }
      throw failure;
    }
  }

  /** How many GPUs this process could use; 0 without a driver. */
  public static int visibleGpus() {
    try {
      return Cuda.deviceCount();
    } catch (BridgeException noDriver) {
      LOG.debug("No GPU", noDriver);
      return 0;
    }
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
  public void finish(Call call) {
    synchronize();
    queued.stop();
    mesh.finish(call);
    finished = true;
  }

  @Override
  public String describe() {
    return "NCCL "
        + nccl.version()
        + " on GPU "
        + ordinal
        + " ("
        + gpu.name()
        + ", CUDA "
        + Cuda.driverVersion()
        + " driver)";
  }

  /**
   * Work that is stuck on the GPU blocks every release, so the rank waits for that only so long.
   */
  @Override
  public void close() {
    queued.stop();
    mesh.close();
    CompletableFuture<Void> aborted = abort();
    long seconds = finished ? RELEASE_SECONDS : RELEASE_SECONDS_AFTER_FAILURE;
    try {
      Errand.run("gpu-release", gpu, () -> release(aborted))
          .orTimeout(seconds, TimeUnit.SECONDS)
          .join();
    } catch (CompletionException e) {
      LOG.warn(
          "Rank {} leaves before GPU {} is released: work on it is stuck or has failed. If that"
              + " lasts, restart the executor",
          health.rank(),
          ordinal,
          e.getCause());
    }
    Gpu.clearCurrent();
  }

  NcclCommunicator newCommunicator() {
    communicators.add(new NcclCommunicator(nccl, gpu));
    return communicators.get(communicators.size() - 1);
  }

  /** Fails unless the results of the kernels that have ended can be trusted. */
  void checkCommunicators() {
    for (NcclCommunicator communicator : communicators) {
      communicator.checkAsyncError();
      communicator.checkNotAborted();
    }
  }

  /** For a failure that no caller is there to receive. */
  void failAndAbort(String operation, Throwable cause) {
    health.fail(operation, cause);
    CompletableFuture<Void> unused = abort();
  }

  /** Starts to abort all communicators, so that no kernel stays stuck while the worker unwinds. */
  synchronized CompletableFuture<Void> abort() {
    if (aborting == null) {

      aborting =
          CompletableFuture.allOf(
              communicators.stream()
                  .map(NcclCommunicator::abort)
                  .toArray(CompletableFuture[]::new));
    }
    return aborting;
  }

  private void release(CompletableFuture<Void> aborted) {
    try (gpu) {
      aborted.join();
      queued.close();
      device.close();
    }
  }
}
