package io.gradring.testing;

import io.gradring.cli.Main;
import io.gradring.examples.LineFit;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Where the checkout and its products are. */
public final class Project {
  private Project() {}

  public static Path path(String relative) {
    return Path.of(System.getProperty("gradring.root"), relative);
  }

  /** The packaged jar, which these tests run on. */
  public static Path jar() {
    return jarOf(Main.class);
  }

  public static Path examples() {
    return jarOf(LineFit.class);
  }

  public static Path jarOf(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }

  public static String version() {
    return jar().getFileName().toString().replaceAll("gradring-|\\.jar", "");
  }

  /** The names of the jar's files. */
  public static List<String> jarEntries() throws IOException {
    return entries(jar());
  }

  public static List<String> entries(Path file) throws IOException {
    try (ZipFile jar = new ZipFile(file.toFile())) {
      return jar.stream().filter(entry -> !entry.isDirectory()).map(ZipEntry::getName).toList();
    }
  }

  /** A product beside the jar, such as {@code -sources.jar}. */
  public static Path besideJar(String ending) {
    return Path.of(jar().toString().replaceFirst("\\.jar$", ending));
  }

  public static Path simulated(String library) {
    return path("integration-tests/target/simulated/" + library);
  }

  public static String sparkJars() {
    return Path.of(System.getenv("SPARK_HOME"), "jars") + File.separator + "*";
  }

  /** Spark, Gradring and the tests. A JVM uses the class archive only if Spark comes first. */
  public static String classPath() {
    return String.join(File.pathSeparator, sparkJars(), jar().toString(), testClasses());
  }

  /** The tests and what they assert with, but neither Gradring nor Spark. */
  public static String testClasses() {
    return path("integration-tests/target/test-classes")
        + File.pathSeparator
        + path("integration-tests/target/libraries")
        + File.separator
        + "*";
  }
}
