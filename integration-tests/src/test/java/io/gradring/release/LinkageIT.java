package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Project;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** One jar serves every Spark only while each of its lines, run by a test or not, links there. */
class LinkageIT {
  /** These stand beside a twin for the other Sparks. */
  private static final String TWINNED =
      "io/gradring/spark/ui/UiTab\\$RunPage:"
          + " jakarta/servlet/.*|io/gradring/ml/family/linear/MllibLinearModels:"
          + " .*/LinearRegressionTrainingSummary.<init>.*|io/gradring/ml/feature/stage/Imputation:"
          + " .*/ImputerModel.<init>.*";

  private static final String REFUSED_ON_4_0_0 = "io/gradring/ml/LossParam: .*/Param.<init>.*";

  /** Only a Spark Connect server loads this class. */
  private static final String NEEDS_CONNECT =
      "io/gradring/plugin/GradringMlBackend: .*/MLBackendPlugin";

  /** A client refuses a server of Spark 3 before it asks for a run. */
  private static final String NEEDS_SPARK_4 =
      "io/gradring/python/RemoteRun: .*/(classic/SparkSession|SimplePythonFunction.<init>.*)";

  @ParameterizedTest
  @EnumSource
  void everyClassLinksAndNoFileClashes(Distribution spark) throws IOException {
    List<URL> jars = new ArrayList<>();
    for (File jar : spark.home().resolve("jars").toFile().listFiles()) {
      jars.add(jar.toURI().toURL());
    }
    List<String> entries = Project.jarEntries();
    try (URLClassLoader theirs =
            new URLClassLoader(jars.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
        URLClassLoader both =
            new URLClassLoader(new URL[] {Project.jar().toUri().toURL()}, theirs)) {
      assertThat(entries)
          .filteredOn(entry -> !entry.startsWith("META-INF/") && theirs.getResource(entry) != null)
          .isEmpty();
      boolean hasConnect = jars.stream().anyMatch(jar -> jar.getPath().contains("/spark-connect_"));
      ClassFiles classes = new ClassFiles(both);
      assertThat(
              entries.stream()
                  .filter(entry -> entry.matches("io/gradring/(?!shaded/|djl/).*\\.class"))
                  .map(entry -> entry.replace(".class", ""))
                  .flatMap(name -> classes.brokenLinks(name).stream().map(to -> name + ": " + to)))
          .filteredOn(link -> !link.matches(TWINNED))
          .filteredOn(link -> hasConnect || !link.matches(NEEDS_CONNECT))
          .filteredOn(link -> !spark.version().startsWith("3.") || !link.matches(NEEDS_SPARK_4))
          .filteredOn(link -> spark != Distribution.SPARK_4_0_0 || !link.matches(REFUSED_ON_4_0_0))
          .isEmpty();
    }
  }
}
