package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.cuda.CudaGpu;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A user's folder, outside the checkout, with the files that the manual's commands name. */
record Desk(Path folder, Distribution spark) {
  static Desk at(Path folder, Distribution spark) throws IOException {
    Files.copy(Project.jar(), folder.resolve(Project.jar().getFileName()));
    Files.copy(Project.path("deploy/find-gpus.sh"), folder.resolve("find-gpus.sh"));
    return new Desk(folder, spark);
  }

  static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }

  /** Packs the package of {@code main} as your-job.jar. */
  void packJob(Class<?> main, Path classes) {
    assertThat(
            ToolProvider.findFirst("jar")
                .orElseThrow()
                .run(
                    System.out,
                    System.err,
                    "--create",
                    "--file=" + folder.resolve("your-job.jar"),
                    "--main-class=" + main.getName(),
                    "-C",
                    classes.toString(),
                    main.getPackageName().replace('.', '/')))
        .isZero();
  }

  /** The environment of a host whose nvidia-smi lists the simulated GPU of that shell word. */
  Map<String, String> withSimulatedGpu(String number) throws IOException {
    Path programs = Files.createTempDirectory(folder, "bin");
    String uuids =
        IntStream.range(0, Cuda.deviceCount())
            .mapToObj(CudaGpu::uuid)
            .collect(Collectors.joining(" "));
    Files.writeString(
            programs.resolve("nvidia-smi"),
            "#!/bin/bash\nuuids=(%s)\necho ${uuids[%s]}\n".formatted(uuids, number))
        .toFile()
        .setExecutable(true);
    Map<String, String> environment = spark.environment();
    environment.put("PATH", programs + File.pathSeparator + System.getenv("PATH"));
    environment.put("LD_LIBRARY_PATH", System.getenv("LD_LIBRARY_PATH"));
    return environment;
  }

  /** Runs a shell's commands here, with that Spark's programs on the path. */
  Command type(String commands) {
    Map<String, String> environment = spark.environment();
    environment.put("PATH", spark.program("") + File.pathSeparator + System.getenv("PATH"));
    return Command.shell(folder, commands, environment);
  }

  /** Settings for --packages that let it see this Maven repository, and nothing else. */
  String ivyFor(Path repository) throws IOException {
    Path settings =
        Files.writeString(
            folder.resolve("ivysettings.xml"),
            """
            <ivysettings>
              <settings defaultResolver="only"/>
              <resolvers><ibiblio name="only" m2compatible="true" root="%s"/></resolvers>
            </ivysettings>
            """
                .formatted(repository.toUri()));
    return "--conf spark.jars.ivySettings=%s --conf spark.jars.ivy=%s"
        .formatted(settings, folder.resolve("ivy"));
  }
}
