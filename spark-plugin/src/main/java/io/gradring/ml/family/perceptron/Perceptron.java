package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.DeviceChunk;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Sigmoid hidden layers under a softmax. The weights lie as MLlib's do: for each layer a matrix
 * with one row for each input, then its bias.
 */
public final class Perceptron {
  private static final String MATRIX = "matrix";
  private static final String BIAS = "bias";

  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final MarginLoss softmax;
  private final boolean tf32;
  private final int[] layers;
  private final long[] starts;
  private final Tensor weights;
  private final Tensor gradient;

  private final Tensor ones;
  private final Tensor squares;
  private final Tensor[] outputs;
  private final Tensor[] deltas;

  /** {@code layers} gives every width from the input's to the number of classes. */
  public Perceptron(
      InternalCommunicator communicator,
      int[] layers,
      Tensor weights,
      Tensor gradient,
      int maxRows,
      boolean tf32) {
    this.tf32 = tf32;
    int depth = layers.length - 1;
    DataType type = weights.type();
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.softmax = MarginLoss.softmax(kernels);
    this.layers = layers.clone();
    this.starts = new long[depth + 1];
    this.outputs = new Tensor[depth];
    this.deltas = new Tensor[depth];
    for (int layer = 0; layer < depth; layer++) {
      long cells = (long) maxRows * layers[layer + 1];
      starts[layer + 1] = starts[layer] + (layers[layer] + 1L) * layers[layer + 1];
      outputs[layer] = communicator.tensor(type, cells);
      // The softmax leaves its gradient where the logits were.
      deltas[layer] = layer == depth - 1 ? outputs[layer] : communicator.tensor(type, cells);
    }
    this.weights = weights;
    this.gradient = gradient;
    this.ones = communicator.tensor(type, maxRows);
    this.squares = communicator.tensor(DataType.FLOAT64, 1);
    kernels.fill(ones, 1);
  }

  /** The parameters' names and counts, in the order in which they lie. */
  public static Map<String, Long> parameters(int[] layers) {
    Map<String, Long> counts = new LinkedHashMap<>();
    for (int layer = 0; layer < layers.length - 1; layer++) {
      counts.put(MATRIX + layer, (long) layers[layer] * layers[layer + 1]);
      counts.put(BIAS + layer, (long) layers[layer + 1]);
    }
    return counts;
  }

  /** Adds {@code scale} times the rows' weighted loss to the total. */
  public void evaluate(DeviceChunk chunk, double scale, Tensor total) {
    int rows = chunk.rows();
    Tensor input = chunk.values();
    for (int layer = 0; layer < outputs.length; layer++) {
      Tensor output = firstRows(outputs, layer, rows);
      kernels.multiply(
          product(rows, layers[layer + 1], layers[layer]),
          input,
          matrix(weights, layer),
          0,
          output);
      if (layer < outputs.length - 1) {
        kernels.launch(
            new PerceptronKernels.BiasSigmoid(
                rows, layers[layer + 1], bias(weights, layer), output));
      } else {
        softmax.apply(bias(weights, layer), chunk.labels(), chunk.weights(), scale, output, total);
      }
      input = output;
    }
  }

  /**
   * Follows {@link #evaluate} with that loss's gradient, added to {@code kept} times the old one.
   * It names each parameter as its part is done.
   */
  public void differentiate(DeviceChunk chunk, double kept, Consumer<String> done) {
    int rows = chunk.rows();
    for (int layer = outputs.length - 1; layer >= 0; layer--) {
      int in = layers[layer];
      int out = layers[layer + 1];
      Tensor input = layer == 0 ? chunk.values() : firstRows(outputs, layer - 1, rows);
      Tensor delta = firstRows(deltas, layer, rows);
      kernels.multiply(
          product(in, out, rows).withTransposedA(), input, delta, kept, matrix(gradient, layer));
      kernels.multiply(
          product(1, out, rows), ones.slice(0, rows), delta, kept, bias(gradient, layer));
      done.accept(BIAS + layer);
      done.accept(MATRIX + layer);
      if (layer > 0) {
        Tensor below = firstRows(deltas, layer - 1, rows);
        kernels.multiply(
            product(rows, in, out).withTransposedB(), delta, matrix(weights, layer), 0, below);
        kernels.launch(new PerceptronKernels.SigmoidBackward(below.count(), input, below));
      }
    }
  }

  /** Adds the L2 penalty on the matrices to the total, and its slopes to the gradient. */
  void penalise(double regParam, Tensor total) {
    kernels.fill(squares, 0);
    for (int layer = 0; layer < outputs.length; layer++) {
      Tensor matrix = matrix(weights, layer);
      kernels.addDot(matrix, matrix, squares);
      kernels.combine(regParam, matrix, 1, matrix(gradient, layer));
    }
    kernels.combine(regParam / 2, squares, 1, total);
  }

  Tensor weights() {
    return weights;
  }

  /** The same network on the same weights, for chunks of another length. */
  Perceptron withRoomFor(int maxRows) {
    return new Perceptron(communicator, layers, weights, gradient, maxRows, tf32);
  }

  private GemmShape product(int m, int n, int k) {
    return GemmShape.of(m, n, k).allowingTf32(tf32);
  }

  private Tensor firstRows(Tensor[] buffers, int layer, int rows) {
    return buffers[layer].slice(0, (long) rows * layers[layer + 1]);
  }

  private Tensor matrix(Tensor all, int layer) {
    return all.slice(starts[layer], (long) layers[layer] * layers[layer + 1]);
  }

  private Tensor bias(Tensor all, int layer) {
    return all.slice(starts[layer + 1] - layers[layer + 1], layers[layer + 1]);
  }
}
