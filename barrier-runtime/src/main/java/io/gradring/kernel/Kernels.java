package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.TensorAllocator;

/**
 * Arithmetic on one rank's tensors, wherever they live. Models and optimizers are written over this
 * and a communicator, and so never ask which backend they are on.
 *
 * <p>Operands are float32 or float64, all of one type unless a method says otherwise. Matrices are
 * row-major. Work is ordered on the communicator's stream, and no result comes back to the host:
 * sums are added to float64 tensors.
 */
public final class Kernels {
  private final TensorAllocator tensors;
  private final KernelRunner runner;

  public Kernels(TensorAllocator tensors, KernelRunner runner) {
    this.tensors = tensors;
    this.runner = runner;
  }

  /** Runs any kernel. A tensor that does not fit its {@link Operand} is refused by name. */
  public void launch(Kernel kernel) {
    KernelLayout layout = KernelLayout.of(kernel.getClass());
    RetainedOperands operands = new RetainedOperands(layout, tensors);
    KernelLaunch launch = layout.pack(kernel, operands);
    operands.during(() -> runner.launch(launch));
  }

  /** Whether ranks that sum the same elements get the same bits. */
  public boolean sumsAlikeOnAllRanks() {
    return runner.isGpu();
  }

  /** See {@link KernelRunner#arithmetic}. */
  public String arithmetic() {
    return runner.arithmetic();
  }

  /** Whether many threads share a product, so that sparse entries must be cut into equal tiles. */
  public boolean needsTiles() {
    return runner.isGpu();
  }

  /** Sets every element of y. */
  public void fill(Tensor y, double value) {
    launch(new TensorKernels.Fill(y.count(), value, y));
  }

  /** Multiplies every element of y. */
  public void scale(double factor, Tensor y) {
    if (factor != 1) {
      launch(new TensorKernels.Scale(y.count(), factor, y));
    }
  }

  /** y = alpha x + beta y. With a beta of 0, y is not read. */
  public void combine(double alpha, Tensor x, double beta, Tensor y) {
    launch(new TensorKernels.Combine(y.count(), alpha, x, beta, y));
  }

  /** sum = x + factor y. */
  public void addScaled(Tensor x, double factor, Tensor y, Tensor sum) {
    launch(new TensorKernels.AddScaled(sum.count(), x, factor, y, sum));
  }

  public void multiplyElements(Tensor x, Tensor y, Tensor product) {
    launch(new TensorKernels.MultiplyElements(product.count(), x, y, product));
  }

  /** Adds the dot product, taken in float64, to the one element of {@code total}. */
  public void addDot(Tensor x, Tensor y, Tensor total) {
    launch(new TensorKernels.Dot(x.count(), x, y, total));
  }

  /** Rounds float64 elements to the type of y. */
  public void fromFloat64(Tensor x, Tensor y) {
    launch(new TensorKernels.FromFloat64(y.count(), x, y));
  }

  /** y = x + beta y, where y is float64. With a beta of 0, y is not read. */
  public void toFloat64(Tensor x, double beta, Tensor y) {
    launch(new TensorKernels.ToFloat64(y.count(), x, beta, y));
  }

  /** Copies the rows that int32 {@code indices} name. An index out of range gives a row of NaN. */
  public void gatherRows(Tensor from, int columns, Tensor indices, Tensor to) {
    launch(
        new TensorKernels.GatherRows(
            indices.count(), columns, from, from.count() / columns, indices, to));
  }

  /** Copies elements of any type. */
  public void copy(Tensor from, Tensor to) {
    RetainedOperands operands = new RetainedOperands("a copy", tensors);
    long source = operands.add("the source", from, to.type(), to.count());
    long target = operands.add("the target", to, to.type(), to.count());
    operands.during(() -> tensors.device().copy(source, target, to.count() * to.type().bytes()));
  }

  /** C = A B + beta C. With a beta of 0, C is not read. */
  public void multiply(GemmShape shape, Tensor a, Tensor b, double beta, Tensor c) {
    RetainedOperands operands = new RetainedOperands("a matrix product", tensors);
    DataType type = c.type() == DataType.FLOAT64 ? DataType.FLOAT64 : DataType.FLOAT32;
    long left = operands.add("A", a, type, (long) shape.m() * shape.k());
    long right = operands.add("B", b, type, (long) shape.k() * shape.n());
    long result = operands.add("C", c, type, (long) shape.m() * shape.n());
    operands.during(() -> runner.multiply(shape, type, left, right, beta, result));
  }
}
