package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.cli.Flags;
import io.gradring.spark.conf.Settings;
import io.gradring.testing.Command;
import io.gradring.testing.Manual;
import io.gradring.testing.Manual.Snippet;
import io.gradring.testing.Project;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.launcher.SubmitLine;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The manual's snippets and links. Other tests run its Python, XML and properties. */
class ManualIT {
  /** What the snippets take for granted. Each has its own imports. */
  private static final String SURROUNDINGS =
      """
      %s
      abstract class Reader {
        interface Batch { int size(); }
        org.apache.spark.sql.SparkSession spark;
        org.apache.spark.sql.Dataset<org.apache.spark.sql.Row> data;
        io.gradring.Tensor weights, residual;
        float[] initial;
        Iterable<Batch> batches;
        int steps;
        abstract void backwardOutput(io.gradring.Tensor gradient);
        abstract void backwardHidden(io.gradring.Tensor gradient);
        abstract void takeStep(long step);
        io.gradring.Communicator comm;
        void read() throws Exception {
      %s
        }
      }
      """;

  @TempDir Path folder;

  static Stream<Snippet> java() {
    return Stream.concat(Manual.snippets("java"), Manual.snippets("diff"));
  }

  static Stream<Snippet> shell() {
    return Manual.snippets("sh");
  }

  @Test
  void everySnippetIsInALanguageThatIsChecked() {
    assertThat(Manual.snippets().map(Snippet::language).distinct())
        .containsOnly("java", "diff", "sh", "python", "xml", "properties", "text");
  }

  @ParameterizedTest
  @MethodSource("java")
  void javaCompiles(Snippet snippet) throws IOException {
    JavaSnippet code =
        snippet.language().equals("diff")
            ? JavaSnippet.ofDiff(snippet.text())
            : JavaSnippet.of(snippet.text());
    Path source =
        Files.writeString(
            folder.resolve("Reader.java"),
            SURROUNDINGS.formatted(code.imports(), code.statements()));
    StringWriter complaints = new StringWriter();
    PrintWriter to = new PrintWriter(complaints);
    int status =
        ToolProvider.findFirst("javac").orElseThrow().run(to, to, "-proc:none", source.toString());
    assertThat(status).as("%s", complaints).isZero();
  }

  /** The shell splits each command, and the program's own parser then takes its words. */
  @ParameterizedTest
  @MethodSource("shell")
  void commandsParse(Snippet snippet) {
    String printInstead =
        """
        for program in spark-submit mvn pip python sbin/start-connect-server.sh bin/{gradring,gpu-suite,benchmark,wheel}; do
          eval "$program() { printf '%s\\t' $program \\"\\$@\\"; echo; }"
        done
        PATH=
        """;
    String lines = Command.shell(folder, printInstead + snippet.text(), Map.of()).output();
    assertThat(lines).isNotEmpty();
    for (String line : lines.lines().toList()) {
      List<String> words = List.of(line.split("\t"));
      List<String> arguments = words.subList(1, words.size());
      if (words.get(0).equals("bin/gradring")) {
        Flags.parse(arguments);
      } else if (words.get(0).equals("spark-submit")) {
        SparkConf conf = new SparkConf(false);
        SubmitLine.settings(arguments).forEach(conf::set);
        Settings.of(conf);
      }
    }
    Pattern.compile("gradring-(?:examples-)?([\\d.]+\\d)")
        .matcher(lines)
        .results()
        .forEach(file -> assertThat(file.group(1)).isEqualTo(Project.version()));
  }

  @Test
  void aUserCanReadTheManualInAnHour() {
    assertThat(
            Manual.userPages().stream()
                .mapToInt(page -> Manual.read(Project.path(page)).split("\\s+", -1).length)
                .sum())
        .isLessThanOrEqualTo(15_000);
  }

  @Test
  void linksLeadToFilesAndHeadings() {
    for (String page : Manual.pages()) {
      Path from = Project.path(page);
      Pattern.compile("]\\((?!https:)([^)#]*)#?([^)]*)\\)")
          .matcher(Manual.read(from))
          .results()
          .forEach(
              link -> {
                Path to = link.group(1).isEmpty() ? from : from.resolveSibling(link.group(1));
                assertThat(to).as("a link in %s", page).exists();
                if (!link.group(2).isEmpty()) {
                  assertThat(anchors(to)).as("a link in %s", page).contains(link.group(2));
                }
              });
    }
  }

  private static Stream<String> anchors(Path page) {
    return Manual.read(page)
        .lines()
        .filter(line -> line.startsWith("#"))
        .map(
            line ->
                line.toLowerCase(Locale.ROOT).replaceAll("^#+ |[^\\w -]", "").replace(' ', '-'));
  }
}
