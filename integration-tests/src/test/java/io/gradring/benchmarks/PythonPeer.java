package io.gradring.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.testing.Project;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;

/**
 * One of the Python scripts in src/test/peers. It takes a command on a line, and is idle between
 * them.
 */
public final class PythonPeer implements AutoCloseable {
  public static final String PYTHON = System.getenv().getOrDefault("PYSPARK_PYTHON", "python3");

  private static final long CLOSING_SECONDS = 5;

  private final Process process;
  private final BufferedReader answers;

  public PythonPeer(ProcessBuilder script) throws IOException {
    this.process = script.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    this.answers = process.inputReader(UTF_8);
  }

  public static ProcessBuilder script(String name, String... arguments) {
    List<String> line =
        new ArrayList<>(
            List.of(
                PYTHON, "-B", Project.path("integration-tests/src/test/peers/" + name).toString()));
    line.addAll(List.of(arguments));
    return new ProcessBuilder(line);
  }

  /** Sends the words and then the data, and returns the numbers of the answer. */
  public double[] exchange(byte[] data, Object... words) {
    String command = Stream.of(words).map(String::valueOf).collect(Collectors.joining(" "));
    try {
      OutputStream input = process.getOutputStream();
      input.write((command + "\n").getBytes(UTF_8));
      input.write(data);
      input.flush();
      return Stream.of(answer("result.*").split(" ", -1))
          .skip(1)
          .mapToDouble(PythonPeer::parse)
          .toArray();
    } catch (IOException e) {
      throw new UncheckedIOException("The peer failed in '" + command + "': " + e.getMessage(), e);
    }
  }

  public double[] ask(Object... words) {
    return exchange(new byte[0], words);
  }

  /** The next line that matches. It passes over what libraries print. */
  public String answer(String pattern) throws IOException {
    for (String line = answers.readLine(); line != null; line = answers.readLine()) {
      if (line.matches(pattern)) {
        return line;
      }
      System.err.println(line);
    }
    throw new IOException(PYTHON + " ended with status " + process.onExit().join().exitValue());
  }

  /** The end of its input lets it clean up after the processes that it started. */
  @Override
  public void close() {
    IOUtils.closeQuietly(process.getOutputStream());
    process.onExit().completeOnTimeout(process, CLOSING_SECONDS, TimeUnit.SECONDS).join();
    process.destroyForcibly().onExit().join();
  }

  private static double parse(String number) {
    return Double.parseDouble(number.replace("nan", "NaN").replace("inf", "Infinity"));
  }
}
