package io.gradring.spark.executor;

import io.gradring.failure.RankFailure;
import io.gradring.spark.conf.Settings;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.Comparator;
import java.util.Optional;
import org.apache.spark.SparkEnv;

/** Finds the address on which this executor's ranks listen. */
public final class ListenAddress {
  private ListenAddress() {}

  public static InetAddress of(Settings settings, SparkEnv env, String hostName)
      throws IOException {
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
      throw RankFailure.primary(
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
