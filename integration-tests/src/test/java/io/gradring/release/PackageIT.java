package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

/** What is handed to users. */
class PackageIT {
  @Test
  void theJarIsSmallAndHoldsOnlyItsOwnAndJCudasNames() throws IOException {
    assertThat(Files.size(Project.jar())).isLessThan(10_000_000);
    assertThat(Project.jarEntries())
        .contains("META-INF/LICENSE", "META-INF/NOTICE")
        .allMatch(
            entry ->
                entry.matches(
                    "(io/gradring/|gradring/|jcuda/|lib/libJCuda).*|META-INF/([A-Z.]+|services/.*)"));
  }

  @Test
  void thePomBringsNothing() {
    assertThat(Manual.read(Project.besideJar(".pom")))
        .contains("<artifactId>gradring</artifactId>")
        .doesNotContain("<dependency>", "<parent>");
  }

  @Test
  void everyClassHasItsSourceAndOnlyTheApiHasJavadoc() throws IOException {
    assertThat(Project.entries(Project.besideJar("-sources.jar")))
        .containsAll(
            Project.jarEntries().stream()
                .filter(entry -> entry.matches("io/gradring/(?!shaded/)[^$]+\\.class"))
                .map(entry -> entry.replace(".class", ".java"))
                .toList());
    assertThat(Project.entries(Project.besideJar("-javadoc.jar")))
        .contains("io/gradring/Communicator.html", "io/gradring/ml/LinearSVC.html")
        .noneMatch(entry -> entry.matches(".*(/comm/|/cli/|/ml/rows/).*"));
  }
}
