package io.gradring.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A program that has run to its end. */
public record Command(int status, String out, String err) {
  private static final long LIMIT_MINUTES = Long.getLong("gradring.commandMinutes", 4);

  /** Runs a JVM that Spark can run in. */
  public static List<String> java(String classPath, String... arguments) {
    List<String> line =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "@" + Project.path("bin/spark-jvm.options"),
                "-Dlog4j2.configurationFile=" + Project.path("bin/log4j2.properties"),
                "-Dgradring.root=" + Project.path(""),
                "-cp",
                classPath));
    line.addAll(List.of(arguments));
    return line;
  }

  public static List<String> gradring(String... arguments) {
    List<String> line = new ArrayList<>(List.of(Project.path("bin/gradring").toString()));
    line.addAll(List.of(arguments));
    return line;
  }

  /** Runs the line with an empty file system of its own on {@code folder}. */
  public static List<String> withMount(String options, String folder, List<String> line) {
    Needs.that(
        exists("unshare") && run("unshare", "--mount", "true").status() == 0,
        "the right to make a mount namespace");
    String script = "mount -t tmpfs -o \"$0\" none \"$1\" && shift && exec \"$@\"";
    return Stream.concat(
            Stream.of("unshare", "--mount", "sh", "-c", script, options, folder), line.stream())
        .toList();
  }

  public static List<String> in(Path folder, String... line) {
    return Stream.concat(Stream.of("env", "-C", folder.toString()), Stream.of(line)).toList();
  }

  /** Runs a shell's commands, up to the first that fails. */
  public static Command shell(Path folder, String commands, Map<String, String> environment) {
    return run(in(folder, "bash", "-ec", commands), environment);
  }

  public static Command run(String... line) {
    return run(List.of(line), Map.of());
  }

  public static Command run(List<String> line, Map<String, String> environment) {
    return run(line, environment, Duration.ofMinutes(LIMIT_MINUTES));
  }

  public static Command run(List<String> line, Map<String, String> environment, Duration limit) {
    try {
      Path out = Files.createTempFile("gradring", ".out");
      Path err = Files.createTempFile("gradring", ".err");
      ProcessBuilder builder =
          new ProcessBuilder(line).redirectOutput(out.toFile()).redirectError(err.toFile());
      builder.environment().putAll(environment);
      Process process = builder.start();
      try {
        boolean ended = process.waitFor(limit.toSeconds(), TimeUnit.SECONDS);
        Command run =
            new Command(
                ended ? process.exitValue() : -1, Files.readString(out), Files.readString(err));
        assertThat(ended).as(() -> line + " ended; it printed:\n" + run.lastOutput()).isTrue();
        return run;
      } finally {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
        Files.delete(out);
        Files.delete(err);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      throw new AssertionError("Interrupted while running " + line, e);
    }
  }

  public static boolean exists(String program) {
    return run("sh", "-c", "command -v \"$0\"", program).status() == 0;
  }

  /** The standard output of a program that must have succeeded. */
  public String output() {
    assertThat(status).as(() -> "the exit status; it printed:\n" + lastOutput()).isZero();
    return out;
  }

  private String lastOutput() {
    return lastLines(out) + lastLines(err);
  }

  /** The cause is at the end, where a long log would hide it. */
  private static String lastLines(String text) {
    List<String> lines =
        text.lines()
            .filter(line -> !line.contains(" INFO ") && !line.startsWith("\tat org.apache."))
            .toList();
    return String.join("\n", lines.subList(Math.max(0, lines.size() - 80), lines.size())) + "\n";
  }

  public JsonNode json() throws IOException {
    return new ObjectMapper().readTree(output());
  }

  /** What Python's unittest printed. Its tests must have passed, and in CI all must have run. */
  public String unittestOutput() {
    String printed = output() + err;
    assertThat(printed).containsPattern("Ran [1-9]\\d* test");
    Needs.that(!printed.contains("OK (skipped="), "what Python's tests skipped:\n" + lastOutput());
    return printed;
  }
}
