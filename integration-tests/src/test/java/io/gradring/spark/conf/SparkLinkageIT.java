package io.gradring.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.GradringException;
import io.gradring.ml.Data;
import io.gradring.ml.LinearSVC;
import io.gradring.spark.Gradring;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.spark.sql.SparkSession;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.commons.ClassRemapper;
import org.apache.xbean.asm9.commons.Remapper;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs on what looks like a fork of Spark in which a method has another name. It is the jar's calls
 * that are renamed, so Spark itself still works.
 */
@Tag("slow")
class SparkLinkageIT {
  private static final String FINE = "fine";

  @TempDir Path folder;

  @Test
  void theDriversEntryPointsNameTheSparkAndTheMethod() throws IOException {
    assertThat(outcomesWithout("env"))
        .satisfiesExactly(
            run -> assertExplained(run, "run workers", "SparkContext.env"),
            fit -> assertExplained(fit, "fit LinearSVC", "SparkContext.env"),
            doctor -> assertExplained(doctor, "run the doctor", "SparkContext.env"));
  }

  @Test
  void soDoesARank() throws IOException {
    assertThat(outcomesWithout("resourcesJMap"))
        .hasSize(3)
        .allSatisfy(outcome -> assertExplained(outcome, "run a rank", "TaskContext.resourcesJMap"));
  }

  @Test
  void soDoesTheBuildingOfAModel() throws IOException {
    assertThat(outcomesWithout("findSummaryModel"))
        .satisfiesExactly(
            run -> assertThat(run).isEqualTo(FINE),
            fit -> assertExplained(fit, "fit LinearSVC", "LinearSVCModel.findSummaryModel"),
            doctor -> assertThat(doctor).contains("summed correctly"));
  }

  @Test
  void aClashOfOtherLibrariesIsNotBlamedOnSpark() {
    LinkageError clash = new NoSuchMethodError("'void com.example.Cache.clear()'");
    assertThatThrownBy(
            () ->
                SparkLinkage.call(
                    "run workers",
                    () -> {
                      throw clash;
                    }))
        .isSameAs(clash);
  }

  /** Prints a line for each of a run, a fit and the doctor. */
  public static void main(String[] none) throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(1).set("spark.gradring.backend", "host"))) {
      print(() -> Gradring.on(spark).run((comm, rows) -> FINE).get(0));
      print(
          () ->
              new LinearSVC()
                  .setMaxIter(1)
                  .fit(Data.frame(spark, Data.rows(Data.Form.DENSE, 2, 1, 1), 1)));
      print(() -> Gradring.doctor(spark));
    }
  }

  private static void print(Supplier<Object> work) {
    String outcome;
    try {
      outcome = work.get().toString();
    } catch (GradringException e) {
      outcome = e.getMessage();
    }
    System.out.println(outcome.replaceAll("\\s+", " "));
  }

  private static void assertExplained(String outcome, String operation, String method) {
    assertThat(outcome)
        .contains(
            "Cannot "
                + operation
                + " on Spark "
                + org.apache.spark.package$.MODULE$.SPARK_VERSION(),
            method);
  }

  private List<String> outcomesWithout(String method) throws IOException {
    Remapper rename =
        new Remapper() {
          @Override
          public String mapMethodName(String owner, String name, String descriptor) {
            return owner.startsWith("org/apache/spark/") && name.equals(method)
                ? name + "Renamed"
                : name;
          }
        };
    try (ZipFile jar = new ZipFile(Project.jar().toFile())) {
      for (ZipEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().matches("io/gradring/(spark|ml)/.*\\.class")) {
          ClassWriter writer = new ClassWriter(0);
          new ClassReader(jar.getInputStream(entry)).accept(new ClassRemapper(writer, rename), 0);
          Path file = folder.resolve(entry.getName());
          Files.createDirectories(file.getParent());
          Files.write(file, writer.toByteArray());
        }
      }
    }
    String classPath = folder + File.pathSeparator + Project.classPath();
    return Command.run(Command.java(classPath, SparkLinkageIT.class.getName()), Map.of())
        .output()
        .lines()
        .toList();
  }
}
