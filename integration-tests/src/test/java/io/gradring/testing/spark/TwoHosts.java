package io.gradring.testing.spark;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Two network namespaces joined by a cable, and a standalone Spark cluster across them. */
public final class TwoHosts implements AutoCloseable {
  public static final String CABLE = Namespaces.CABLE;
  public static final String MASTER = Namespaces.MASTER;

  private final Namespaces hosts = new Namespaces(2);

  /** Starts a master on the first host, and a worker on each. */
  public void startCluster(int coresEach, Path folder) throws IOException {
    hosts.configure(
        0, "ip", "link add cable type veth peer name cable netns " + hosts.names().get(1));
    hosts.bringUp();
    hosts.startCluster(coresEach, folder);
  }

  /** Limits each direction of the cable to a rate such as {@code 1gbit}. */
  public void shape(String rate) {
    for (int host = 0; host < 2; host++) {
      hosts.configure(
          host, "tc", "qdisc add dev cable root tbf rate " + rate + " burst 128kb latency 50ms");
    }
  }

  /** The command line of a JVM on that host. */
  public List<String> java(int host, String... arguments) {
    return hosts.java(host, arguments);
  }

  @Override
  public void close() {
    hosts.close();
  }
}
