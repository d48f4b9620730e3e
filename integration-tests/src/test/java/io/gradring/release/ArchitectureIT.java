package io.gradring.release;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.gradring.cli.Main;
import io.gradring.spark.conf.Backends;
import io.gradring.testing.Project;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.commons.io.FilenameUtils;
import org.junit.jupiter.api.Test;

class ArchitectureIT {
  /** From the top down. The root package, with the public types, lies just above the bridge. */
  private static final List<String> LAYERS =
      List.of(
          "djl..",
          "cli..",
          "python..",
          "plugin..",
          "ml..",
          "spark..",
          "gradient..",
          "backend..",
          "comm..",
          "affinity..",
          "spi..",
          "transport..",
          "kernel..",
          "memory..",
          "signature..",
          "codec..",
          "failure..",
          "timing..",
          "",
          "bridge..");

  private static final int MAX_FILES = 15;

  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(
              place ->
                  !place.contains("/jcuda/")
                      && !place.contains("/shaded/")
                      && !place.contains("/picocli/"))
          .importUrl(Main.class.getProtectionDomain().getCodeSource().getLocation());

  @Test
  void dependenciesPointDownAndHaveNoCycles() {
    for (int layer = 1; layer < LAYERS.size(); layer++) {
      forbid(
          LAYERS.get(layer),
          LAYERS.subList(0, layer).stream().map(ArchitectureIT::qualified).toArray(String[]::new));
    }
    assertThat(CLASSES)
        .allMatch(
            resideInAnyPackage(
                LAYERS.stream().map(ArchitectureIT::qualified).toArray(String[]::new)),
            "in a layer");
    slices().matching("io.gradring.(**)").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void modelsNameNoBackendAndBackendsKnowNeitherEachOtherNorSpark() {
    for (String layer : List.of("ml..", "gradient..")) {
      forbid(layer, "io.gradring.backend..", "io.gradring.transport..", "io.gradring.bridge..");
    }
    for (String gpu : List.of("backend.cuda..", "backend.nccl..", "backend.gpu..")) {
      forbid(gpu, "io.gradring.backend.host..", "jcuda..");
    }
    forbid(
        "backend.host..",
        "io.gradring.backend.cuda..",
        "io.gradring.backend.nccl..",
        "io.gradring.backend.gpu..",
        "java.net..",
        "java.nio..");
    LAYERS
        .subList(LAYERS.indexOf("gradient.."), LAYERS.size())
        .forEach(layer -> forbid(layer, "org.apache.spark..", "scala.."));
  }

  @Test
  void oneClassListsTheBackendsAndOnePackageKnowsTheGpusVendor() {
    noClasses()
        .that()
        .resideOutsideOfPackage("io.gradring.backend..")
        .and()
        .doNotBelongToAnyOf(Backends.class)
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.gradring.backend..")
        .check(CLASSES);
    noClasses()
        .that()
        .resideOutsideOfPackages("io.gradring.backend.cuda", "io.gradring.bridge.cuda")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("io.gradring.bridge.cuda", "jcuda..")
        .check(CLASSES);
  }

  @Test
  void everyPackageIsSmallAndNamesItsJob() throws IOException {
    Map<String, List<String>> packages =
        Project.entries(Project.besideJar("-sources.jar")).stream()
            .filter(entry -> entry.endsWith(".java"))
            .collect(Collectors.groupingBy(FilenameUtils::getPath));

    assertThat(packages)
        .isNotEmpty()
        .allSatisfy(
            (name, files) ->
                assertThat(files)
                    .contains(name + "package-info.java")
                    .hasSizeLessThanOrEqualTo(MAX_FILES + 1));
  }

  @Test
  void onlyItsAdapterNeedsDjlAndTheJarHoldsNoneOfIt() {
    noClasses()
        .that()
        .resideOutsideOfPackage("io.gradring.djl")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("ai.djl..")
        .check(CLASSES);
    noClasses().should().resideInAPackage("ai.djl..").check(CLASSES);
  }

  @Test
  void nothingIsJavaDeserialised() {
    noClasses()
        .should()
        .dependOnClassesThat()
        .haveNameMatching(".*(ObjectInputStream|JavaSerializer)")
        .check(CLASSES);
  }

  private static void forbid(String layer, String... packages) {
    noClasses()
        .that()
        .resideInAPackage(qualified(layer))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(packages)
        .check(CLASSES);
  }

  private static String qualified(String layer) {
    return layer.isEmpty() ? "io.gradring" : "io.gradring." + layer;
  }
}
