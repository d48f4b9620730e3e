package io.gradring.spark;

import io.gradring.GradringException;
import io.gradring.bridge.NativeLibrary;
import io.gradring.nccl.GpuStack;
import io.gradring.nccl.GpuStack.Part;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import org.apache.spark.SparkEnv;

/** What one executor says of itself. A {@code bridgeProblem} is empty if there is none. */
record Checkup(
    String executor,
    String host,
    String bridgeProblem,
    GpuStack gpus,
    long shmBytes,
    Part network) {
  static Checkup take(Settings settings) {
    SparkEnv env = SparkEnv.get();
    String host = env.blockManager().blockManagerId().host();
    return new Checkup(
        env.executorId(),
        host,
        NativeLibrary.problem().orElse(""),
        GpuStack.inspect(settings.ncclOptions("")),
        new File("/dev/shm").getTotalSpace(),
        network(settings, env, host));
  }

  private static Part network(Settings settings, SparkEnv env, String host) {
    try {
      InetAddress address = RankTask.address(settings, env, host);
      NetworkInterface card = NetworkInterface.getByInetAddress(address);
      return card != null || address.isLoopbackAddress()
          ? new Part(
              true,
              "ranks listen on "
                  + address.getHostAddress()
                  + (card == null ? "" : " (" + card.getName() + ")"))
          : new Part(
              false,
              "no interface has the address "
                  + address.getHostAddress()
                  + ". Set "
                  + Settings.INTERFACE.key());
    } catch (GradringException e) {
      return new Part(false, String.valueOf(e.getMessage()));
    } catch (IOException e) {
      return new Part(
          false, "the host has no address (" + e + "). Set " + Settings.INTERFACE.key());
    }
  }
}
