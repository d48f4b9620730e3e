package io.gradring.benchmarks.gpu;

import io.gradring.benchmarks.PythonPeer;
import io.gradring.testing.Command;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * A Python process that keeps its rows on the GPU, and is idle between its rounds. torch_peer.py
 * lists its commands.
 */
final class TorchPeer implements AutoCloseable {
  private PythonPeer peer;
  private boolean present;

  TorchPeer() throws IOException {
    this(PythonPeer.script("torch_peer.py"));
  }

  /**
   * Adds the device to the script's arguments. Prints which PyTorch this is, or why it has none.
   */
  TorchPeer(ProcessBuilder builder) throws IOException {
    if (!Command.exists(PythonPeer.PYTHON)) {
      GpuBenchmark.skip(
          "PyTorch", "there is no " + PythonPeer.PYTHON + ". Set PYSPARK_PYTHON to a Python");
      return;
    }
    builder.command().add(GpuBenchmark.SIMULATED ? "cpu" : "cuda");
    if (GpuBenchmark.SIMULATED) {
      // A CUDA build of PyTorch would take the simulated libraries for its own.
      builder.environment().remove("LD_LIBRARY_PATH");
    }
    peer = new PythonPeer(builder);
    String[] greeting = peer.answer("(ready|absent) .*").split(" ", 2);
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
    ByteBuffer bytes = ByteBuffer.allocate(model.length * Double.BYTES);
    bytes.order(ByteOrder.nativeOrder()).asDoubleBuffer().put(model);
    peer.exchange(bytes.array(), "append", "model", "float64", bytes.capacity());
    send(rows);
  }

  void send(GeneratedRows rows) {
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
    return peer.ask(words);
  }

  @Override
  public void close() {
    if (peer != null) {
      // Its memory on the GPU must be free before the next part sizes itself.
      peer.close();
    }
  }

  /** Generated values are all exact in float32. */
  private void append(String name, double[] values) {
    ByteBuffer bytes = ByteBuffer.allocate(values.length * Float.BYTES);
    bytes.order(ByteOrder.nativeOrder());
    Arrays.stream(values).forEach(value -> bytes.putFloat((float) value));
    peer.exchange(bytes.array(), "append", name, "float32", bytes.capacity());
  }

  private void append(String name, int[] values) {
    ByteBuffer bytes = ByteBuffer.allocate(values.length * Integer.BYTES);
    bytes.order(ByteOrder.nativeOrder()).asIntBuffer().put(values);
    peer.exchange(bytes.array(), "append", name, "int32", bytes.capacity());
  }
}
