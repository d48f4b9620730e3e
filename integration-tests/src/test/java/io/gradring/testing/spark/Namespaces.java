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
import java.util.stream.IntStream;

/** Network namespaces as hosts, and a standalone Spark cluster across them. */
public final class Namespaces implements AutoCloseable {
  public static final String CABLE = "cable";
  public static final String SUBNET = "198.18.0.0/24";
  public static final String MASTER = "spark://198.18.0.1:7077";

  private final List<String> names;
  private final Daemons daemons = new Daemons();

  /** Each still needs a device named {@link #CABLE}, and then {@link #bringUp}. */
  public Namespaces(int count) {
    names =
        IntStream.range(0, count)
            .mapToObj(host -> "gradring-" + ProcessHandle.current().pid() + "-" + address(host))
            .toList();
    Needs.that(
        Command.exists("ip") && Command.run("ip", "netns", "add", names.get(0)).status() == 0,
        "iproute2, and the right to make network namespaces");
    names.subList(1, count).forEach(name -> Command.run("ip", "netns", "add", name).output());
  }

  public static String address(int host) {
    return "198.18.0." + (host + 1);
  }

  /** Each ends in its host's address. */
  public List<String> names() {
    return names;
  }

  /** Runs {@code ip} or {@code tc} on that host. */
  public void configure(int host, String tool, String arguments) {
    Command.run((tool + " -n " + names.get(host) + " " + arguments).split(" ")).output();
  }

  public void bringUp() {
    for (int host = 0; host < names.size(); host++) {
      configure(host, "ip", "address add " + address(host) + "/24 dev " + CABLE);
      configure(host, "ip", "link set " + CABLE + " up");
      configure(host, "ip", "link set lo up");
    }
  }

  /** Starts a master on the first host, and a worker on each. */
  public void startCluster(int coresEach, Path folder) throws IOException {
    start(folder, java(0, "org.apache.spark.deploy.master.Master", "--host", address(0)));
    for (int host = 0; host < names.size(); host++) {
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

  /** Starts a program that ends with these hosts. */
  public void start(Path folder, List<String> line) throws IOException {
    daemons.start(line, Map.of(), folder.resolve("daemons.log"));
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
                "SPARK_LOCAL_IP=" + address(host),
                "SPARK_LOCAL_HOSTNAME=" + address(host)));
    line.addAll(Command.java(Project.classPath(), "-XX:TieredStopAtLevel=1"));
    line.addAll(List.of(arguments));
    return line;
  }

  @Override
  public void close() {
    daemons.close();
    names.forEach(name -> Command.run("ip", "netns", "delete", name));
  }
}
