package io.gradring.spark.doctor;

import io.gradring.GradringException;
import io.gradring.affinity.RankAffinity;
import io.gradring.bridge.NativeLibrary;
import io.gradring.spark.conf.AffinityMode;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.executor.ListenAddress;
import io.gradring.spi.BackendProvider;
import io.gradring.spi.Prerequisite;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkEnv;

/** What one executor says of itself. A {@code bridgeProblem} is empty if there is none. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record ExecutorReport(
    String executor,
    String host,
    String bridgeProblem,
    Prerequisite[] prerequisites,
    long shmBytes,
    String numaLayout,
    NetworkStatus network) {
  record NetworkStatus(boolean usable, String text) {}

  static ExecutorReport take(Settings settings) {
    SparkEnv env = SparkEnv.get();
    String host = env.blockManager().blockManagerId().host();
    List<BackendProvider> providers = Backends.providers(settings, "");
    return new ExecutorReport(
        env.executorId(),
        host,
        NativeLibrary.problem().orElse(""),
        providers.stream()
            .flatMap(provider -> provider.inspect().stream())
            .toArray(Prerequisite[]::new),
        new File("/dev/shm").getTotalSpace(),
        RankAffinity.describe(
            settings.get(Settings.AFFINITY) == AffinityMode.AUTO,
            providers.stream().flatMap(provider -> provider.gpuAddresses().stream()).toList()),
        network(settings, env, host));
  }

  Optional<Prerequisite> findPresent(Prerequisite.Kind kind) {
    return Arrays.stream(prerequisites)
        .filter(each -> each.kind() == kind && each.present())
        .findFirst();
  }

  private static NetworkStatus network(Settings settings, SparkEnv env, String host) {
    try {
      InetAddress address = ListenAddress.of(settings, env, host);
      NetworkInterface device = NetworkInterface.getByInetAddress(address);
      return device != null || address.isLoopbackAddress()
          ? new NetworkStatus(
              true,
              "ranks listen on "
                  + address.getHostAddress()
                  + (device == null ? "" : " (" + device.getName() + ")"))
          : new NetworkStatus(
              false,
              "no interface has the address "
                  + address.getHostAddress()
                  + ". Set "
                  + Settings.INTERFACE.key());
    } catch (GradringException e) {
      return new NetworkStatus(false, String.valueOf(e.getMessage()));
    } catch (IOException e) {
      return new NetworkStatus(
          false, "the host has no address (" + e + "). Set " + Settings.INTERFACE.key());
    }
  }
}
