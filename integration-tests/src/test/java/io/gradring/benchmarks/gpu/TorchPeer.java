package io.gradring.benchmarks.gpu;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A Python process that keeps its rows on the GPU, and is idle between its rounds. torch_peer.py
 * lists its commands.
 */
final class TorchPeer implements AutoCloseable {
  private static final String PYTHON = System.getenv().getOrDefault("PYSPARK_PYTHON", "python3");

  private Process process;
  private BufferedReader answers;
  private boolean present;

  /** Prints which PyTorch this is, or why there is none. */
  TorchPeer() throws IOException {
    if (!Command.exists(PYTHON)) {
      GpuBenchmark.skip("PyTorch", "there is no " + PYTHON + ". Set PYSPARK_PYTHON to a Python");
      return;
    }
    String script = Project.path("integration-tests/src/test/peers/torch_peer.py").toString();
    ProcessBuilder builder =
        new ProcessBuilder(PYTHON, "-B", script, GpuBenchmark.SIMULATED ? "cpu" : "cuda")
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    if (GpuBenchmark.SIMULATED) {
      // A CUDA build of PyTorch would take the simulated libraries for its own.
      builder.environment().remove("LD_LIBRARY_PATH");
    }
    process = builder.start();
    answers = process.inputReader(UTF_8);
    String[] greeting = answer("(ready|absent) .*").split(" ", 2);
    present = greeting[0].equals("ready");
    if (present) {
      System.out.println("Beside " + greeting[1]);
    } else {
      GpuBenchmark.skip("PyTorch", greeting[1]);
    }
  }

  boolean isPresent() {
    return present;
  }

  /** Gives the peer the very rows and model that Gradring has. */
  void send(GeneratedRows rows, double[] model) {
    append("model", model);
    for (GeneratedRows.Block block : rows.blocks()) {
      append("labels", block.labels());
      append("values", block.values());
      if (block.isSparse()) {
        append("indices", block.indices());
        append("lengths", block.lengths());
      }
    }
  }

  double[] ask(Object... words) {
    return exchange(new byte[0], words);
  }

  @Override
  public void close() {
    if (process != null) {
      // Its memory on the GPU must be free before the next part sizes itself.
      process.destroyForcibly().onExit().join();
    }
  }

  /** Generated values are all exact in float32. */
  private void append(String name, double[] values) {
    ByteBuffer bytes = ByteBuffer.allocate(values.length * Float.BYTES);
    bytes.order(ByteOrder.nativeOrder());
    Arrays.stream(values).forEach(value -> bytes.putFloat((float) value));
    exchange(bytes.array(), "append", name, "float32", bytes.capacity());
  }

  private void append(String name, int[] values) {
    ByteBuffer bytes = ByteBuffer.allocate(values.length * Integer.BYTES);
    bytes.order(ByteOrder.nativeOrder()).asIntBuffer().put(values);
    exchange(bytes.array(), "append", name, "int32", bytes.capacity());
  }

  private double[] exchange(byte[] data, Object... words) {
    String command = Stream.of(words).map(String::valueOf).collect(Collectors.joining(" "));
    try {
      OutputStream input = process.getOutputStream();
      input.write((command + "\n").getBytes(UTF_8));
      input.write(data);
      input.flush();
      return Stream.of(answer("result.*").split(" ", -1))
          .skip(1)
          .mapToDouble(TorchPeer::parse)
          .toArray();
    } catch (IOException e) {
      throw new UncheckedIOException("PyTorch failed in '" + command + "': " + e.getMessage(), e);
    }
  }

  /** Passes over what libraries print. */
  private String answer(String pattern) throws IOException {
    for (String line = answers.readLine(); line != null; line = answers.readLine()) {
      if (line.matches(pattern)) {
        return line;
      }
      System.err.println(line);
    }
    throw new IOException(PYTHON + " ended with status " + process.onExit().join().exitValue());
  }

  private static double parse(String number) {
    return Double.parseDouble(number.replace("nan", "NaN").replace("inf", "Infinity"));
  }
}
