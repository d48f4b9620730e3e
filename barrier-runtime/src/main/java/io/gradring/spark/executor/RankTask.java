package io.gradring.spark.executor;

import io.gradring.Backend;
import io.gradring.affinity.RankAffinity;
import io.gradring.affinity.ThreadBinding;
import io.gradring.comm.RankSession;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.DriverClient;
import io.gradring.spark.rpc.KryoCodec;
import io.gradring.spi.BackendProvider;
import io.gradring.spi.RankBackend;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.HostIdentity;
import io.gradring.transport.mesh.LocalProcess;
import io.gradring.transport.mesh.MeshOptions;
import io.gradring.transport.tcp.ConnectOptions;
import java.io.IOException;
import java.util.Iterator;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * A rank, as its executor sees it: it starts the backend, runs the worker, and frees what is left.
 */
final class RankTask {
  private final AttemptSpec spec;
  private final Settings settings;
  private final TaskContext task;
  private final SparkEnv env = SparkEnv.get();
  private final String hostName = env.blockManager().blockManagerId().host();
  private final DriverClient driver;
  private final RankHealth health;

  RankTask(AttemptSpec spec, TaskContext task) {
    this.spec = spec;
    this.settings = spec.settings();
    this.task = task;
    this.driver = new DriverClient(env, spec, task, hostName);
    this.health = driver.health();
    // A probe, or a task that is refused its rank, never gets to run.
    task.addTaskCompletionListener((TaskCompletionListener) ended -> driver.close());
  }

  /** A task that fails here has no rank yet, and so reports nothing in its name. */
  void claimRank() {
    driver.claimRank();
  }

  <T, R extends @Nullable Object> R run(RankWorker<T, R> worker, Iterator<T> rows) {
    try (ThreadBinding binding = new ThreadBinding()) {
      return run(worker, rows, binding);
    }
  }

  private <T, R extends @Nullable Object> R run(
      RankWorker<T, R> worker, Iterator<T> rows, ThreadBinding binding) {
    RankSession rank = null;
    String doing = "The start";
    try {
      BackendProvider provider = Backends.provider(spec.backend(), settings, assignedGpu());
      String host = HostIdentity.of(hostName);
      // First, since the transport and the backend take memory and start threads.
      if (settings.mayBindRanks()) {
        new RankAffinity(health.rank(), host, task.cpus(), provider).bind(binding, driver);
      }
      Optional<RankWorker<T, R>> withOwnGpu =
          provider.needsGpu() ? worker.takeGpu(assignedGpu()) : Optional.empty();
      RankBackend backend =
          startBackend(
              withOwnGpu.isPresent() ? Backends.provider(Backend.HOST, settings, "") : provider,
              host);
      rank =
          new RankSession(
              backend, health, new KryoCodec(env.conf()), settings.get(Settings.ADASUM));
      driver.started(backend.describe(), rank.world().localRank() == 0 ? unusedGpus() : 0);
      doing = "The worker";
      R result = withOwnGpu.orElse(worker).run(rank.world(), rows);
      rank.finish();
      driver.returned();
      return result;
    } catch (Throwable thrown) {
      // A kill interrupts the worker, and a lost executor takes its shuffle output with it.
      boolean follows = task.isInterrupted() || task.fetchFailed().isDefined();
      RankFailure failure =
          health.fail(
              doing,
              follows ? RankFailure.secondary(thrown.toString(), thrown) : trueCause(thrown));
      driver.awaitReport();
      throw failure;
    } finally {
      driver.close();
      if (rank != null) {
        rank.close();
      }
      driver.awaitRootCause();
    }
  }

  /** The JDK hides a lack of file descriptors behind whatever class then fails to start. */
  private static Throwable trueCause(Throwable thrown) {
    Throwable root = ExceptionUtils.getRootCause(thrown);
    boolean outOfFiles =
        thrown instanceof LinkageError
            && String.valueOf(root.getMessage()).contains("Too many open files");
    return outOfFiles
        ? RankFailure.cannotOpen("files", root)
        : SparkLinkage.explain("run a rank", thrown);
  }

  private RankBackend startBackend(BackendProvider provider, String host) throws IOException {
    Settings.Ports ports = settings.get(Settings.PORTS);
    ConnectOptions connect =
        new ConnectOptions(
            spec.secret(),
            ListenAddress.of(settings, env, hostName),
            ports.first(),
            ports.last(),
            settings.get(Settings.START_TIMEOUT));
    MeshOptions options =
        new MeshOptions(
            spec.workers(),
            hostName,
            host,
            LocalProcess.THIS,
            connect,
            settings.get(Settings.TRANSPORT),
            provider.socketsPerPeer(),
            MeshOptions.DEFAULT_SLOT_BYTES,
            settings.get(Settings.TIMEOUT));
    RankTransport transport = RankTransport.join(options, health, driver);
    Optional<String> refusal = settings.refusalOfPlaintext();
    if (provider.backend() == Backend.NCCL
        && refusal.isPresent()
        && transport.world().topology().localSize() < spec.workers()) {
      // Before the close, which makes the peers fail too.
      try (transport) {
        throw health.fail("The start of NCCL", RankFailure.primary(refusal.get()));
      }
    }
    return provider.start(transport, health, driver);
  }

  private int unusedGpus() {
    boolean hadNoChoice =
        spec.backend() == Backend.HOST
            && settings.get(Settings.BACKEND).isEmpty()
            && !env.conf().get("spark.master", "").startsWith("local");
    return hadNoChoice ? Backends.visibleGpus() : 0;
  }

  private String assignedGpu() {
    ResourceInformation gpus = task.resourcesJMap().get(ClusterResources.GPU);
    return gpus == null || gpus.addresses().length == 0 ? "" : gpus.addresses()[0];
  }
}
