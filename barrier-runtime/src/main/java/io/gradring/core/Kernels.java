package io.gradring.core;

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

  Kernels(Tensors tensors) {
    this.tensors = tensors;
    this.device = tensors.device();
  }

  public static Kernels of(Communicator communicator) {
    return new Kernels(Internals.tensors(communicator));
  }

  /** Sets every element of y. */
  public void fill(Tensor y, double value) {
    new Launch(tensors, Kernel.FILL, y).word(y.count()).real(value).tensor(y, y.count()).run();
  }

  /** Multiplies every element of y. */
  public void scale(double factor, Tensor y) {
    if (factor != 1) {
      new Launch(tensors, Kernel.SCALE, y).word(y.count()).real(factor).tensor(y, y.count()).run();
    }
  }

  /** sum = x + factor y. */
  public void addScaled(Tensor x, double factor, Tensor y, Tensor sum) {
    long n = sum.count();
    new Launch(tensors, Kernel.ADD_SCALED, sum)
        .word(n)
        .tensor(x, n)
        .real(factor)
        .tensor(y, n)
        .tensor(sum, n)
        .run();
  }

  public void multiplyElements(Tensor x, Tensor y, Tensor product) {
    long n = product.count();
    new Launch(tensors, Kernel.MULTIPLY_ELEMENTS, product)
        .word(n)
        .tensor(x, n)
        .tensor(y, n)
        .tensor(product, n)
        .run();
  }

  /** Copies elements of any type. */
  public void copy(Tensor from, Tensor to) {
    Operands operands = new Operands("copy", tensors);
    long source = operands.add(from, to.type(), to.count());
    long target = operands.add(to, to.type(), to.count());
    operands.during(() -> device.copy(source, target, to.count() * to.type().bytes()));
  }

  /** y = alpha x + beta y. With a beta of 0, y is not read. */
  public void combine(double alpha, Tensor x, double beta, Tensor y) {
    long n = y.count();
    new Launch(tensors, Kernel.COMBINE, y)
        .word(n)
        .real(alpha)
        .tensor(x, n)
        .real(beta)
        .tensor(y, n)
        .run();
  }

  /** Adds the dot product, taken in float64, to the one element of {@code total}. */
  public void addDot(Tensor x, Tensor y, Tensor total) {
    long n = x.count();
    new Launch(tensors, Kernel.DOT, x)
        .word(n)
        .tensor(x, n)
        .tensor(y, n)
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  /** Whether ranks that sum the same elements get the same bits. */
  public boolean sumsAlikeOnAllRanks() {
    return device.isGpu();
  }

  /** Copies the rows that int32 {@code indices} name. An index out of range gives a row of NaN. */
  public void gatherRows(Tensor from, int columns, Tensor indices, Tensor to) {
    long rows = indices.count();
    long fromRows = from.count() / columns;
    new Launch(tensors, Kernel.GATHER_ROWS, from)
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
    new Launch(tensors, Kernel.BIAS_SIGMOID, z)
        .word(rows)
        .word(bias.count())
        .tensor(bias, bias.count())
        .tensor(z, rows * bias.count())
        .run();
  }

  /** Multiplies {@code delta} by the slope of the logistic function that gave {@code output}. */
  public void sigmoidBackward(Tensor output, Tensor delta) {
    long n = delta.count();
    new Launch(tensors, Kernel.SIGMOID_BACKWARD, delta)
        .word(n)
        .tensor(output, n)
        .tensor(delta, n)
        .run();
  }

  /**
   * Takes rows of z plus {@code bias} as logits. Adds {@code scale} times their weighted
   * cross-entropy to {@code total}, and leaves the gradient of that in z.
   */
  public void softmaxLoss(
      Tensor bias, Tensor labels, Tensor weights, double scale, Tensor z, Tensor total) {
    long rows = labels.count();
    new Launch(tensors, Kernel.SOFTMAX_LOSS, z)
        .word(rows)
        .word(bias.count())
        .tensor(bias, bias.count())
        .tensor(labels, rows)
        .tensor(weights, rows)
        .real(scale)
        .tensor(z, rows * bias.count())
        .tensor(total, DataType.FLOAT64, 1)
        .word(softmaxThreads(bias.count()))
        .run();
  }

  /** How many of a GPU's threads share a row of the softmax: a team, or a whole block. */
  static int softmaxThreads(long columns) {
    return columns > Kernel.BLOCK_THREADS
        ? Kernel.BLOCK_THREADS
        : (int) Math.min(32, Long.highestOneBit(2 * columns - 1));
  }

  /** Rounds float64 elements to the type of y. */
  public void fromFloat64(Tensor x, Tensor y) {
    long n = y.count();
    new Launch(tensors, Kernel.FROM_FLOAT64, y)
        .word(n)
        .tensor(x, DataType.FLOAT64, n)
        .tensor(y, n)
        .run();
  }

  /** y = x + beta y, where y is float64. With a beta of 0, y is not read. */
  public void toFloat64(Tensor x, double beta, Tensor y) {
    long n = y.count();
    new Launch(tensors, Kernel.TO_FLOAT64, x)
        .word(n)
        .tensor(x, n)
        .real(beta)
        .tensor(y, DataType.FLOAT64, n)
        .run();
  }

  /** C = A B + beta C. With a beta of 0, C is not read. */
  public void multiply(Product shape, Tensor a, Tensor b, double beta, Tensor c) {
    Operands operands = new Operands("multiply", tensors);
    DataType type = operands.realType(c);
    long left = operands.add(a, type, (long) shape.m() * shape.k());
    long right = operands.add(b, type, (long) shape.k() * shape.n());
    long result = operands.add(c, type, (long) shape.m() * shape.n());
    operands.during(() -> device.multiply(shape, type, left, right, beta, result));
  }
}
