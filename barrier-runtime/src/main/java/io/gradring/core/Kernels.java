package io.gradring.core;

import static java.lang.Double.doubleToRawLongBits;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;

/**
 * Arithmetic on tensors, wherever they live. Models and optimizers are written over this and a
 * {@link Communicator}, and so never ask which backend they are on.
 *
 * <p>Operands are float32 or float64, all of one type unless a method says otherwise. Matrices are
 * row-major. Work is ordered on the communicator's stream, and no result comes back to the host:
 * sums are added to float64 tensors.
 */
public final class Kernels {
  private final Tensors tensors;
  private final Device device;

  private Kernels(Tensors tensors) {
    this.tensors = tensors;
    this.device = tensors.device();
  }

  public static Kernels of(Communicator communicator) {
    return new Kernels(Internals.tensors(communicator));
  }

  /** Sets every element of y. */
  public void fill(Tensor y, double value) {
    new Launch(Kernel.FILL, y).word(y.count()).real(value).tensor(y, y.count()).run();
  }

  /** y = alpha x + beta y. With a beta of 0, y is not read. */
  public void combine(double alpha, Tensor x, double beta, Tensor y) {
    long n = y.count();
    new Launch(Kernel.COMBINE, y).word(n).real(alpha).tensor(x, n).real(beta).tensor(y, n).run();
  }

  /** Adds the dot product, taken in float64, to the one element of {@code total}. */
  public void addDot(Tensor x, Tensor y, Tensor total) {
    long n = x.count();
    new Launch(Kernel.DOT, x)
        .word(n)
        .tensor(x, n)
        .tensor(y, n)
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  /** Copies the rows that int32 {@code indices} name. An index out of range gives a row of NaN. */
  public void gatherRows(Tensor from, int columns, Tensor indices, Tensor to) {
    long rows = indices.count();
    long fromRows = from.count() / columns;
    new Launch(Kernel.GATHER_ROWS, from)
        .word(rows)
        .word(columns)
        .tensor(from, fromRows * columns)
        .word(fromRows)
        .tensor(indices, DataType.INT32, rows)
        .tensor(to, rows * columns)
        .run();
  }

  /** Adds {@code bias} to each row of z, and takes the logistic function of every element. */
  public void biasSigmoid(Tensor bias, Tensor z) {
    long rows = z.count() / bias.count();
    new Launch(Kernel.BIAS_SIGMOID, z)
        .word(rows)
        .word(bias.count())
        .tensor(bias, bias.count())
        .tensor(z, rows * bias.count())
        .run();
  }

  /** Multiplies {@code delta} by the slope of the logistic function that gave {@code output}. */
  public void sigmoidBackward(Tensor output, Tensor delta) {
    long n = delta.count();
    new Launch(Kernel.SIGMOID_BACKWARD, delta).word(n).tensor(output, n).tensor(delta, n).run();
  }

  /**
   * Takes rows of z plus {@code bias} as logits. Adds the summed cross-entropy and the number of
   * right guesses to the two {@code totals}, and leaves {@code scale} times the loss's gradient in
   * z.
   */
  public void softmaxLoss(Tensor bias, Tensor labels, double scale, Tensor z, Tensor totals) {
    long rows = labels.count();
    new Launch(Kernel.SOFTMAX_LOSS, z)
        .word(rows)
        .word(bias.count())
        .tensor(bias, bias.count())
        .tensor(labels, rows)
        .real(scale)
        .tensor(z, rows * bias.count())
        .tensor(totals, DataType.FLOAT64, 2)
        .run();
  }

  /** One step of Adam, where {@code rate} and {@code epsilon} already hold the bias corrections. */
  public void adam(
      double rate,
      double beta1,
      double beta2,
      double epsilon,
      Tensor gradient,
      Tensor mean,
      Tensor square,
      Tensor weights) {
    long n = weights.count();
    new Launch(Kernel.ADAM, weights)
        .word(n)
        .real(rate)
        .real(beta1)
        .real(beta2)
        .real(epsilon)
        .tensor(gradient, n)
        .tensor(mean, n)
        .tensor(square, n)
        .tensor(weights, n)
        .run();
  }

  /** C = A B + beta C. With a beta of 0, C is not read. */
  public void multiply(Product shape, Tensor a, Tensor b, double beta, Tensor c) {
    Operands operands = new Operands("multiply", tensors);
    DataType type = real("multiply", c);
    long left = operands.add(a, type, (long) shape.m() * shape.k());
    long right = operands.add(b, type, (long) shape.k() * shape.n());
    long result = operands.add(c, type, (long) shape.m() * shape.n());
    operands.during(() -> device.multiply(shape, type, left, right, beta, result));
  }

  private static DataType real(Object operation, Tensor tensor) {
    if (tensor.type() != DataType.FLOAT32 && tensor.type() != DataType.FLOAT64) {
      throw new IllegalArgumentException(
          "Cannot " + operation + " " + tensor + ": it needs FLOAT32 or FLOAT64");
    }
    return tensor.type();
  }

  /** A kernel's words, in the order that its source declares them. */
  private final class Launch {
    private static final int MAX_WORDS = 16;

    private final Kernel kernel;
    private final DataType type;
    private final Operands operands;
    private final long[] words = new long[MAX_WORDS];
    private int length;

    Launch(Kernel kernel, Tensor typical) {
      this.kernel = kernel;
      this.type = Kernels.real(kernel, typical);
      this.operands = new Operands(kernel, tensors);
    }

    Launch word(long value) {
      words[length++] = value;
      return this;
    }

    Launch real(double value) {
      return word(doubleToRawLongBits(value));
    }

    Launch tensor(Tensor tensor, long count) {
      return tensor(tensor, type, count);
    }

    Launch tensor(Tensor tensor, DataType expected, long count) {
      return word(operands.add(tensor, expected, count));
    }

    void run() {
      operands.during(() -> device.launch(kernel, type, words));
    }
  }
}
