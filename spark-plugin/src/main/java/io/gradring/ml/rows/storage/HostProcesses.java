package io.gradring.ml.rows.storage;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.HashSet;
import java.util.Set;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockManagerId;

/** The application's JVMs on this executor's host, whether or not they hold a rank. */
record HostProcesses(int executors, boolean hasDriver) {
  /** Asks the driver. A rank does so itself, as executors may have come since its run began. */
  static HostProcesses find(SparkEnv env) throws IOException {
    // One host can go by a name and by several addresses.
    Set<String> ours = new HashSet<>(Set.of(env.blockManager().blockManagerId().host()));
    NetworkInterface.networkInterfaces()
        .flatMap(NetworkInterface::inetAddresses)
        .forEach(address -> ours.add(address.getHostAddress()));
    int executors = 0;
    boolean hasDriver = false;
    for (var all = env.blockManager().master().getMemoryStatus().keysIterator(); all.hasNext(); ) {
      BlockManagerId process = all.next();
      if (process.isDriver()) {
        // This executor has reached the driver, so its name resolves.
        hasDriver =
            ours.contains(process.host())
                || ours.contains(InetAddress.getByName(process.host()).getHostAddress());
      } else if (ours.contains(process.host())) {
        executors++;
      }
    }
    return new HostProcesses(Math.max(1, executors), hasDriver);
  }
}
