package io.gradring.spark.conf;

import io.gradring.Backend;
import io.gradring.backend.host.HostProvider;
import io.gradring.backend.nccl.NcclOptions;
import io.gradring.backend.vendor.NcclProvider;
import io.gradring.spi.BackendProvider;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;

/** The one place that lists the backends, and that chooses among them. */
public final class Backends {
  /** A run's backend, and why it has that one. */
  public record Choice(Backend backend, String reason) {}

  private final SparkContext context;
  private final Optional<Backend> asked;
  private final Backend withoutGpus;
  private final boolean sparkHasGpus;

  /** Empty if the settings ask for a backend that uses no GPUs. */
  private final Optional<BackendProvider> withGpus;

  public Backends(SparkContext context, Settings settings) {
    List<BackendProvider> all = providers(settings, "");
    this.context = context;
    this.asked = settings.get(Settings.BACKEND);
    this.sparkHasGpus =
        ClusterResources.hasGpus(context) || settings.get(Settings.EXECUTOR_GPUS) > 0;
    this.withoutGpus =
        all.stream().filter(provider -> !provider.needsGpu()).findFirst().orElseThrow().backend();
    this.withGpus =
        all.stream()
            .filter(BackendProvider::needsGpu)
            .filter(provider -> asked.isEmpty() || asked.get() == provider.backend())
            .findFirst();
  }

  /** {@code assignedGpu} is the index or UUID that Spark gave the task, or empty. */
  public static List<BackendProvider> providers(Settings settings, String assignedGpu) {
    return List.of(
        new NcclProvider(
            new NcclOptions(
                assignedGpu,
                settings.get(Settings.NCCL_LIBRARY),
                settings.get(Settings.CUBLAS_LIBRARY),
                settings.python(),
                settings.ncclEnvironment(),
                settings.get(Settings.BLOCKING_LAUNCH),
                settings.get(Settings.START_TIMEOUT),
                settings.get(Settings.TIMEOUT))),
        HostProvider.tuned(settings.get(Settings.SHARED_MEMORY), settings.get(Settings.SOCKETS)));
  }

  public static BackendProvider provider(Backend backend, Settings settings, String assignedGpu) {
    return providers(settings, assignedGpu).stream()
        .filter(provider -> provider.backend() == backend)
        .findFirst()
        .orElseThrow();
  }

  /** The GPUs that this process sees. */
  public static int visibleGpus() {
    return providers(Settings.of(new SparkConf(false)), "").stream()
        .filter(BackendProvider::needsGpu)
        .mapToInt(BackendProvider::visibleGpus)
        .sum();
  }

  public boolean mayUseGpus() {
    return withGpus.isPresent();
  }

  /** Whether ranks run on GPUs that Spark assigns. */
  public boolean usesAssignedGpus() {
    return mayUseGpus() && sparkHasGpus;
  }

  /** Whether a run fails without GPUs. */
  public boolean requiresGpus() {
    return usesAssignedGpus() || (mayUseGpus() && asked.isPresent());
  }

  /** The GPUs that ranks under a local master can take, where Spark assigns none. */
  public int unassignedGpus() {
    return ClusterResources.isOnThisMachine(context) && !sparkHasGpus
        ? withGpus.map(BackendProvider::visibleGpus).orElse(0)
        : 0;
  }

  public Choice choose(int workers) {
    if (asked.isPresent()) {
      return new Choice(asked.get(), Settings.BACKEND.key() + " says so");
    }
    if (usesAssignedGpus()) {
      return new Choice(withGpus.orElseThrow().backend(), "Spark gives each task a GPU");
    }
    if (!ClusterResources.isOnThisMachine(context)) {
      return new Choice(withoutGpus, "Spark has no GPUs");
    }
    int gpus = unassignedGpus();
    return gpus >= workers
        ? new Choice(withGpus.orElseThrow().backend(), "this machine has a GPU for each")
        : new Choice(withoutGpus, "this machine has " + (gpus == 0 ? "no GPU" : "too few GPUs"));
  }
}
