package io.gradring.bridge;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.bridge.cuda.Cuda;
import io.gradring.examples.LineFit;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class NativeLibrariesIT {
  @TempDir Path folder;

  @Test
  void loadFromTheJarUnderTwoClassLoadersAtOnce() throws Exception {
    Simulation.need();
    URL[] jar = {Project.jar().toUri().toURL()};
    String temporary = System.getProperty("java.io.tmpdir");
    Set<String> seenMeanwhile = new HashSet<>();
    ExecutorService threads = Executors.newFixedThreadPool(2);
    // Closed only when both are done: the JDK lets them share one open jar for their resources.
    try (URLClassLoader first = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader());
        URLClassLoader second = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader())) {
      for (Future<Object> count :
          List.of(threads.submit(countGpus(first)), threads.submit(countGpus(second)))) {
        while (!count.isDone() && !Thread.currentThread().isInterrupted()) {
          seenMeanwhile.add(System.getProperty("java.io.tmpdir"));
        }
        assertThat(count.get()).isEqualTo(4);
      }
    } finally {
      threads.shutdown();
    }
    assertThat(System.getProperty("java.io.tmpdir")).isEqualTo(temporary);
    assertThat(seenMeanwhile).allSatisfy(seen -> assertThat(Path.of(seen)).isDirectory());
  }

  @Test
  void aJarWithoutTheBridgeRunsTheExampleAndSaysSo() throws IOException {
    Path jar = Files.copy(Project.jar(), folder.resolve("plain.jar"));
    try (FileSystem contents = FileSystems.newFileSystem(jar);
        Stream<Path> files = Files.walk(contents.getPath("io"))) {
      for (Path library : files.filter(file -> file.toString().endsWith(".so")).toList()) {
        Files.delete(library);
      }
    }
    String classes =
        String.join(
            File.pathSeparator, Project.sparkJars(), jar.toString(), Project.examples().toString());
    Command run =
        Command.run(
            Command.java(
                classes,
                "-Dspark.master=local[2]",
                "-Dspark.ui.enabled=false",
                LineFit.class.getName()),
            Map.of("GRADRING_LOG", "info"));
    assertThat(run.output()).isEqualToIgnoringNewLines("y = 3.000 x -1.000");
    assertThat(run.err())
        .contains("HOST backend", "pipes in memory", "plain Java loops", "C compiler");
  }

  private static Callable<Object> countGpus(ClassLoader loader) {
    return () -> loader.loadClass(Cuda.class.getName()).getMethod("deviceCount").invoke(null);
  }
}
