package io.gradring.spark;

import io.gradring.Backend;
import io.gradring.core.Engine;
import io.gradring.core.Health;
import io.gradring.core.Rank;
import io.gradring.core.RankFailure;
import io.gradring.host.HostEngine;
import io.gradring.host.Loops;
import io.gradring.host.Tuning;
import io.gradring.nccl.NcclEngine;
import io.gradring.nccl.NcclOptions;
import io.gradring.transport.HostIdentity;
import io.gradring.transport.Mesh;
import io.gradring.transport.MeshOptions;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.Comparator;
import java.util.Iterator;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.jspecify.annotations.Nullable;

/**
 * A rank, as its executor sees it: it starts the backend, runs the worker, and frees what is left.
 */
final class RankTask {
  private final Plan plan;
  private final Settings settings;
  private final TaskContext task;
  private final SparkEnv env = SparkEnv.get();
  private final String hostName = env.blockManager().blockManagerId().host();
  private final DriverChannel driver;
  private final Health health;

  RankTask(Plan plan, TaskContext task) {
    this.plan = plan;
    this.settings = plan.settings();
    this.task = task;
    this.driver = new DriverChannel(env, plan, task, hostName);
    this.health = driver.health();
  }

  <T, R extends @Nullable Object> R run(Worker<T, R> worker, Iterator<T> rows) {
    Rank rank = null;
    String doing = "The start";
    try {
      Engine engine = startEngine();
      rank = new Rank(engine, health, new KryoCodec(env.conf()), settings.get(Settings.ADASUM));
      driver.started(engine.describe());
      doing = "The worker";
      R result = worker.run(rank.world(), rows);
      rank.finish();
      driver.flushReports();
      return result;
    } catch (Throwable thrown) {
      // A kill interrupts the worker, and a lost executor takes its shuffle output with it.
      boolean follows = task.isInterrupted() || task.fetchFailed().isDefined();
      RankFailure failure =
          health.fail(doing, follows ? RankFailure.echo(thrown.toString(), thrown) : thrown);
      driver.awaitReport();
      throw failure;
    } finally {
      driver.close();
      if (rank != null) {
        rank.close();
      }
      driver.lingerAfterEcho();
    }
  }

  private Engine startEngine() throws IOException {
    Settings.Ports ports = settings.get(Settings.PORTS);
    boolean nccl = plan.backend() == Backend.NCCL;
    MeshOptions options =
        new MeshOptions(
            plan.workers(),
            plan.secret(),
            hostName,
            HostIdentity.of(hostName),
            address(settings, env, hostName),
            ports.first(),
            ports.last(),
            settings.get(Settings.TRANSPORT),
            nccl ? NcclEngine.SOCKETS_PER_PEER : settings.get(Settings.SOCKETS),
            MeshOptions.DEFAULT_SLOT_BYTES,
            settings.get(Settings.START_TIMEOUT),
            settings.get(Settings.TIMEOUT));
    Mesh mesh = Mesh.join(options, health, driver);
    return nccl
        ? NcclEngine.start(mesh, ncclOptions(), health, driver)
        : new HostEngine(
            mesh, Loops.fastest(), Tuning.MEASURED, settings.get(Settings.SHARED_MEMORY));
  }

  private NcclOptions ncclOptions() {
    ResourceInformation gpus = task.resourcesJMap().get(Slots.GPU);
    return settings.ncclOptions(
        gpus == null || gpus.addresses().length == 0 ? "" : gpus.addresses()[0]);
  }

  /** Where a rank on this executor listens. */
  static InetAddress address(Settings settings, SparkEnv env, String hostName) throws IOException {
    String name = settings.get(Settings.INTERFACE);
    if (name.isEmpty()) {
      return env.conf().get("spark.master", "").startsWith("local")
          ? InetAddress.getLoopbackAddress()
          : InetAddress.getByName(hostName);
    }
    Optional<InetAddress> address =
        Optional.ofNullable(NetworkInterface.getByName(name)).stream()
            .flatMap(NetworkInterface::inetAddresses)
            .filter(candidate -> !candidate.isLinkLocalAddress())
            .min(Comparator.comparing(candidate -> !(candidate instanceof Inet4Address)));
    if (address.isEmpty()) {
      throw RankFailure.own(
          hostName
              + " has no address on an interface "
              + name
              + ". Set "
              + Settings.INTERFACE.key()
              + " to one of "
              + NetworkInterface.networkInterfaces().map(NetworkInterface::getName).toList());
    }
    return address.get();
  }
}
