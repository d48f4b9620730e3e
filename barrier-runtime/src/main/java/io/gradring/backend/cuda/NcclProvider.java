package io.gradring.backend.cuda;

import io.gradring.Backend;
import io.gradring.backend.gpu.GpuRuntime;
import io.gradring.backend.nccl.NcclBackend;
import io.gradring.backend.nccl.NcclEnvironment;
import io.gradring.backend.nccl.NcclOptions;
import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.cuda.CudaGpu;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.spi.BackendProvider;
import io.gradring.spi.Prerequisite;
import io.gradring.spi.RankBackend;
import io.gradring.transport.RankTransport;
import io.gradring.transport.agreement.QueuedCallCheck;
import io.gradring.transport.mesh.Rendezvous;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Starts the NCCL backend on an NVIDIA GPU. */
public record NcclProvider(NcclOptions options) implements BackendProvider {
  private static final Logger LOG = LoggerFactory.getLogger(NcclProvider.class);

  @Override
  public Backend backend() {
    return Backend.NCCL;
  }

  @Override
  public boolean needsGpu() {
    return true;
  }

  @Override
  public int visibleGpus() {
    try {
      return Cuda.deviceCount();
    } catch (BridgeException noDriver) {
      LOG.debug("No GPU", noDriver);
      return 0;
    }
  }

  @Override
  public List<String> gpuAddresses() {
    try {
      return IntStream.range(0, options.assignedGpu().isEmpty() ? Cuda.deviceCount() : 1)
          .mapToObj(turn -> CudaGpu.pciAddress(GpuAssignment.ordinal(options.assignedGpu(), turn)))
          .toList();
    } catch (BridgeException | RankFailure reportedByStart) {
      LOG.debug("No GPU's address", reportedByStart);
      return List.of();
    }
  }

  @Override
  public int socketsPerPeer() {
    return QueuedCallCheck.SOCKETS_PER_PEER;
  }

  @Override
  public RankBackend start(RankTransport transport, RankHealth health, Rendezvous rendezvous) {
    NcclBackend backend = null;
    try {
      int localRank = transport.world().topology().localRank(health.rank());
      int ordinal = GpuAssignment.ordinal(options.assignedGpu(), localRank);
      Nccl nccl = NvidiaLibraries.nccl(options);
      NcclEnvironment.apply(nccl, options, health);
      GpuAssignment.checkWithAll(ordinal, nccl, rendezvous);
      GpuRuntime runtime =
          new GpuRuntime(new CudaGpu(ordinal), stream -> NvidiaLibraries.cublas(options, stream));
      backend = new NcclBackend(transport, nccl, runtime, health, options);
      backend.connect(rendezvous);
      return backend;
    } catch (RuntimeException e) {
      // Reported before the close, which makes the peers fail too: the driver must hear the cause
      // first.
      RuntimeException failure =
          health.fail(
              "The start of NCCL",
              e instanceof BridgeException
                  ? new BridgeException(
                      e.getMessage() + ". To run without GPUs, set spark.gradring.backend=host", e)
                  : e);
      if (backend == null) {
        transport.close();
      } else {
        backend.close();
      }
      throw failure;
    }
  }

  @Override
  public List<Prerequisite> inspect() {
    Prerequisite collectives = inspectNccl();
    Prerequisite driver = inspect(Prerequisite.Kind.DRIVER, NcclProvider::describeDriver);
    return List.of(
        driver,
        collectives,
        inspect(
            Prerequisite.Kind.BLAS,
            () -> "cuBLAS " + NvidiaLibraries.describeCublas(options, driver.present())));
  }

  private Prerequisite inspectNccl() {
    try {
      Nccl nccl = NvidiaLibraries.nccl(options);
      return new Prerequisite(
          Prerequisite.Kind.COLLECTIVES,
          true,
          "NCCL " + nccl.version() + " at " + nccl.path(),
          nccl.version());
    } catch (BridgeException e) {
      return absent(Prerequisite.Kind.COLLECTIVES, e);
    }
  }

  private static Prerequisite inspect(Prerequisite.Kind kind, Supplier<String> description) {
    try {
      return new Prerequisite(kind, true, description.get(), "");
    } catch (BridgeException e) {
      return absent(kind, e);
    }
  }

  private static Prerequisite absent(Prerequisite.Kind kind, BridgeException why) {
    return new Prerequisite(kind, false, String.valueOf(why.getMessage()), "");
  }

  private static String describeDriver() {
    String gpus =
        IntStream.range(0, Cuda.deviceCount())
            .mapToObj(CudaGpu::name)
            .collect(Collectors.joining(", "));
    return "driver for CUDA " + Cuda.driverVersion() + ", with " + gpus;
  }
}
