package io.gradring.testing.spark;

import io.gradring.testing.Command;
import io.gradring.testing.Daemons;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Two network namespaces joined by a cable, and a standalone Spark cluster across them. */
public final class TwoHosts implements AutoCloseable {
  public static final String CABLE = "cable";
  public static final String MASTER = "spark://198.18.0.1:7077";

  private static final List<String> ADDRESSES = List.of("198.18.0.1", "198.18.0.2");

  private final List<String> names =
      Stream.of("a", "b").map(name -> "gradring-" + ProcessHandle.current().pid() + name).toList();
  private final Daemons daemons = new Daemons();

  public TwoHosts() {
    Needs.that(
        Command.exists("ip") && Command.run("ip", "netns", "add", names.get(0)).status() == 0,
        "iproute2, and the right to make network namespaces");
  }

  /** Starts a master on the first host, and a worker on each. */
  public void startCluster(int coresEach, Path folder) throws IOException {
    run("ip netns add " + names.get(1));
    run(
        "ip -n "
            + names.get(0)
            + " link add cable type veth peer name cable netns "
            + names.get(1));
    for (int host = 0; host < 2; host++) {
      run("ip -n " + names.get(host) + " address add " + ADDRESSES.get(host) + "/30 dev cable");
      run("ip -n " + names.get(host) + " link set cable up");
      run("ip -n " + names.get(host) + " link set lo up");
    }
    start(folder, java(0, "org.apache.spark.deploy.master.Master", "--host", ADDRESSES.get(0)));
    for (int host = 0; host < 2; host++) {
      start(
          folder,
          java(
              host,
              "org.apache.spark.deploy.worker.Worker",
              "--cores",
              Integer.toString(coresEach),
              "--memory",
              "1g",
              "--work-dir",
              folder.resolve("work" + host).toString(),
              MASTER));
    }
  }

  /** Limits each direction of the cable to a rate such as {@code 1gbit}. */
  public void shape(String rate) {
    names.forEach(
        name ->
            run(
                "tc -n "
                    + name
                    + " qdisc add dev cable root tbf rate "
                    + rate
                    + " burst 128kb latency 50ms"));
  }

  /** The command line of a JVM on that host. */
  public List<String> java(int host, String... arguments) {
    List<String> line =
        new ArrayList<>(
            List.of(
                "ip",
                "netns",
                "exec",
                names.get(host),
                "env",
                "SPARK_LOCAL_IP=" + ADDRESSES.get(host),
                "SPARK_LOCAL_HOSTNAME=" + ADDRESSES.get(host)));
    line.addAll(Command.java(Project.classPath(), "-XX:TieredStopAtLevel=1"));
    line.addAll(List.of(arguments));
    return line;
  }

  @Override
  public void close() {
    daemons.close();
    names.forEach(name -> Command.run("ip", "netns", "delete", name));
  }

  private static void run(String line) {
    Command.run(line.split(" ")).output();
  }

  private void start(Path folder, List<String> line) throws IOException {
    daemons.start(line, Map.of(), folder.resolve("daemons.log"));
  }
}
