package io.gradring.release;

import static com.tngtech.archunit.base.DescribedPredicate.alwaysTrue;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.gradring.cli.Main;
import io.gradring.ml.run.Trainable;
import io.gradring.spark.conf.Backends;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.junit.jupiter.api.Test;

class ArchitectureIT {
  /** From the top down. The root package, with the public types, lies just above the bridge. */
  private static final List<String> LAYERS =
      List.of(
          "djl..",
          "cli..",
          "python..",
          "plugin..",
          "ml.standin",
          "ml",
          "ml.tuning",
          "ml.pipeline",
          "ml.family..",
          "ml.solver",
          "ml.run..",
          "ml.feature..",
          "ml.score",
          "ml.rows..",
          "ml.checkpoint",
          "ml.param",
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
          "snapshot",
          "timing..",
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
    for (String gpu : List.of("backend.vendor..", "backend.nccl..", "backend.gpu..")) {
      forbid(gpu, "io.gradring.backend.host..", "jcuda..");
    }
    forbid(
        "backend.host..",
        "io.gradring.backend.vendor..",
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
        .resideOutsideOfPackages(
            "io.gradring.backend.vendor", "io.gradring.bridge.cuda", "io.gradring.bridge.hip")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("io.gradring.bridge.cuda", "io.gradring.bridge.hip", "jcuda..")
        .check(CLASSES);
  }

  @Test
  void everyPackageBeginsWithItsJob() throws IOException {
    try (FileSystem sources = FileSystems.newFileSystem(Project.besideJar("-sources.jar"))) {
      assertThat(CLASSES.stream().map(JavaClass::getPackageName).distinct())
          .isNotEmpty()
          .allSatisfy(
              name ->
                  assertThat(sources.getPath(name.replace('.', '/'), "package-info.java"))
                      .content(StandardCharsets.UTF_8)
                      .matches("(?s)/\\*\\*[\\s*]+(?!Internal)\\S+ \\S+ .*"));
    }
  }

  @Test
  void noFamilyKnowsAnotherButForTheLinearModelAndTunersKnowNone() {
    slices()
        .matching("io.gradring.ml.family.(*)")
        .should()
        .notDependOnEachOther()
        .ignoreDependency(alwaysTrue(), resideInAPackage("..loss"))
        .ignoreDependency(resideInAPackage("..glm"), resideInAPackage("..linear"))
        .check(CLASSES);
    forbid("ml.tuning", "io.gradring.ml.family..");
  }

  /** The services file is the one list of estimators. */
  @Test
  void everyEstimatorThatMllibHasIsListedWithItsStandInAndItsPythonClass() throws Exception {
    List<String> expected = new ArrayList<>();
    String python = Manual.read(Project.path("spark-plugin/src/main/python/gradring/ml.py"));
    for (JavaClass type : CLASSES) {
      if (!type.isInterface() && type.isAssignableTo(Trainable.class)) {
        var twin = ((Trainable<?>) type.reflect().getConstructor().newInstance()).mllibTwin();
        if (twin.isPresent()) {
          Class<?> standIn = Class.forName("io.gradring.ml.standin." + type.getSimpleName());
          assertThat(standIn.getSuperclass()).isEqualTo(twin.get().getClass());
          assertThat(python).contains("\n    \"" + type.getSimpleName() + "\",\n");
          expected.addAll(List.of(type.getName(), standIn.getName()));
        }
      }
    }
    String services =
        "spark-plugin/src/main/resources/META-INF/services/" + Estimator.class.getName();
    assertThat(Files.readAllLines(Project.path(services)))
        .filteredOn(line -> line.startsWith("io.gradring.ml."))
        .isNotEmpty()
        .containsExactlyInAnyOrderElementsOf(expected);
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
