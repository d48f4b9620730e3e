package io.gradring.packaging;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.gradring.cli.Main;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureIT {
  /** From the top down. The root package, with the public types, lies just above the bridge. */
  private static final List<String> LAYERS =
      List.of(
          "djl..",
          "cli..",
          "python..",
          "ml..",
          "plugin..",
          "spark..",
          "monitor..",
          "gradient..",
          "nccl..",
          "host..",
          "transport..",
          "core..",
          "",
          "bridge..");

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
    slices().matching("io.gradring.(**)").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void modelsNameNoBackendAndBackendsKnowNeitherEachOtherNorSpark() {
    for (String layer : List.of("ml..", "gradient..")) {
      forbid(
          layer,
          "io.gradring.nccl..",
          "io.gradring.host..",
          "io.gradring.transport..",
          "io.gradring.bridge..");
    }
    forbid("nccl..", "io.gradring.host..", "jcuda..");
    forbid("host..", "java.net..", "java.nio..");
    LAYERS
        .subList(LAYERS.indexOf("gradient.."), LAYERS.size())
        .forEach(layer -> forbid(layer, "org.apache.spark..", "scala.."));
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
