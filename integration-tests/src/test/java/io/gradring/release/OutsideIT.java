package io.gradring.release;

import static io.gradring.testing.Command.shell;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The ways in which a user gets Gradring, away from this checkout. The wheel is in NotebooksIT. */
class OutsideIT {
  private static final String INSTALL = "docs/install.md";

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_12", "SPARK_4_0_0", "SPARK_4_3"})
  void theJarAloneTrainsFromAFileAndPredicts(Distribution spark) throws IOException {
    Files.writeString(
        folder.resolve("rows.csv"), "x,kind,label\n1,a,no\n,b,no\n8,a,yes\n9,c,yes\n");
    Desk desk = Desk.at(folder, spark);
    String gradring = "spark-submit --master 'local[2]' gradring-*.jar ";
    JsonNode result =
        desk.type(
                gradring
                    + "train --model logistic --data rows.csv --pipeline pipeline --out model"
                    + " --json")
            .json();
    assertThat(result.get("trainingAccuracy").asDouble()).isEqualTo(1);
    assertThat(folder.resolve("model/metadata")).isNotEmptyDirectory();

    // With no cost for opening a file, Spark's own reader takes this small one too.
    desk.type(
            gradring
                + "predict --pipeline pipeline --data rows.csv --out out.csv --conf"
                + " spark.sql.files.openCostInBytes=0")
        .output();
    assertThat(Files.readAllLines(folder.resolve("out.csv")))
        .extracting(line -> line.split(",", -1)[3])
        .containsExactly("prediction", "no", "no", "yes", "yes");
  }

  @Test
  @Timeout(900)
  void aCheckoutTrainsAndBuildsTheSameBytesAgainAndANewProjectUsesThem() throws IOException {
    Tools.need();
    Path repository = repositoryWithoutGradring();
    Map<String, String> environment =
        Map.of(
            "MAVEN_OPTS",
            "-Dmaven.repo.local=" + repository,
            "LD_LIBRARY_PATH",
            "",
            "TZ",
            "Asia/Tokyo");
    Path checkout = copyOfSources();
    JsonNode trained = shell(checkout, "bin/gradring train --json", environment).json();
    assertThat(trained.get("testAccuracy").asDouble()).isGreaterThan(0.9);
    Path name = Project.jar().getFileName();
    runPythonOfTheReadme(
        Files.copy(checkout.resolve("spark-plugin/target").resolve(name), folder.resolve(name)));

    shell(checkout, Manual.blocks(INSTALL, "sh").get(0).strip() + " -B", environment).output();
    assertThat(repository.resolve("io/gradring").toFile().list()).containsExactly("gradring");
    Path installed = repository.resolve("io/gradring/gradring/" + Project.version());
    for (String ending : List.of(".jar", "-sources.jar", "-javadoc.jar", ".pom")) {
      Path ours = Project.besideJar(ending);
      assertThat(installed.resolve(ours.getFileName())).hasSameBinaryContentAs(ours);
    }

    Path project = newProjectOfTheManual();
    shell(project, "mvn -B package && cp target/your-job-1.jar your-job.jar", environment).output();
    Desk desk = Desk.at(project, Distribution.SPARK_3_5_SCALA_2_12);
    String submit = "spark-submit --master 'local[2]' --class Job " + desk.ivyFor(repository);
    assertThat(
            desk.type(Manual.blocks(INSTALL, "sh").get(1).replace("spark-submit", submit))
                .output()
                .lines())
        .filteredOn("The mean is 499.5"::equals)
        .hasSize(2);
  }

  private void runPythonOfTheReadme(Path jar) throws IOException {
    assertThat(runPython(jar, 0)).containsPattern("AUC 0\\.99");
    assertThat(runPython(jar, 1)).containsPattern("\\[(2\\.999|3\\.0)");
  }

  private String runPython(Path jar, int example) throws IOException {
    Files.writeString(folder.resolve("job.py"), Manual.blocks("README.md", "python").get(example));
    Map<String, String> environment = Distribution.SPARK_4_1.environment();
    environment.put("PYSPARK_PYTHON", Tools.path("torch-newest/bin/python").toString());
    String submit =
        "%s --master 'local[2]' --jars %s --py-files %2$s job.py"
            .formatted(Distribution.SPARK_4_1.program("spark-submit"), jar);
    return shell(folder, submit, environment).output();
  }

  /** It shares the user's downloads, and leaves nothing of ours in the user's repository. */
  private Path repositoryWithoutGradring() throws IOException {
    Path users = Path.of(System.getProperty("gradring.mavenRepository"));
    Path own = folder.resolve("repository");
    for (String parent : List.of("", "io")) {
      Files.createDirectories(own.resolve(parent));
      for (File group : users.resolve(parent).toFile().listFiles()) {
        if (!List.of("io", "gradring").contains(group.getName())) {
          Files.createSymbolicLink(own.resolve(parent).resolve(group.getName()), group.toPath());
        }
      }
    }
    return own;
  }

  /** What a clone would have, if the tree under test were committed. */
  private Path copyOfSources() throws IOException {
    Path copy = Files.createDirectory(folder.resolve("a checkout"));
    String files = "git ls-files -z --cached --others --exclude-standard";
    shell(
            Project.path(""),
            files + " | xargs -0 cp --parents -t \"$TO\"",
            Map.of("TO", copy.toString()))
        .output();
    return copy;
  }

  private Path newProjectOfTheManual() throws IOException {
    Path project = folder.resolve("project");
    JavaSnippet example = JavaSnippet.of(Manual.blocks("docs/workers.md", "java").get(0));
    Files.writeString(
        Files.createDirectories(project.resolve("src/main/java")).resolve("Job.java"),
        """
        %s
        public class Job {
          public static void main(String[] arguments) {
            var spark = org.apache.spark.sql.SparkSession.builder().getOrCreate();
            %s
          }
        }
        """
            .formatted(example.imports(), example.statements()));
    Files.writeString(
        project.resolve("pom.xml"),
        """
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>your</groupId><artifactId>your-job</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>17</maven.compiler.source>
            <maven.compiler.target>17</maven.compiler.target>
          </properties>
          <dependencies>
            %s
            <dependency>
              <groupId>org.apache.spark</groupId><artifactId>spark-sql_2.13</artifactId>
              <version>3.5.10</version><scope>provided</scope>
            </dependency>
          </dependencies>
        </project>
        """
            .formatted(Manual.blocks(INSTALL, "xml").get(0)));
    return project;
  }
}
