package io.gradring.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Kernel;
import io.gradring.core.Kernels;
import io.gradring.core.LinearKernels;
import io.gradring.core.LinearKernels.SparseRows;
import io.gradring.core.Product;
import io.gradring.core.WireKernels;
import io.gradring.core.WireKernels.Bar;
import io.gradring.host.Loops;
import io.gradring.testing.Ranks;
import io.gradring.testing.ThreadRanks;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Runs every kernel on seeded inputs, so that a backend can be held against the plain Java loops.
 */
public final class KernelResults {
  /** Edges of tiles and blocks, and more elements than a GPU's grid has threads. */
  private static final int[][] MATRICES = {{1, 1}, {7, 10}, {1100, 263}};

  private static final int[][] PRODUCTS = {
    {1, 1, 1},
    {6, 16, 8},
    {13, 5, 3},
    {1, 70, 33},
    {70, 1, 33},
    {9, 1, 1},
    {1, 9001, 5},
    {5, 3, 4200},
    {37, 277, 530}
  };

  private static final int ONE = Float.floatToIntBits(1);

  private final Communicator comm;
  private final Kernels kernels;
  private final WireKernels wire;
  private final LinearKernels linear;
  private final DataType type;
  private final Random random = new Random(1);
  private final Map<String, double[]> results = new TreeMap<>();

  private KernelResults(Communicator comm, DataType type) {
    this.comm = comm;
    this.kernels = Kernels.of(comm);
    this.wire = WireKernels.of(comm);
    this.linear = LinearKernels.of(comm);
    this.type = type;
  }

  public static void assertLikePlainJava(Ranks ranks, DataType type) {
    Ranks.Job<Map<String, double[]>> job = comm -> new KernelResults(comm, type).compute();
    Map<String, double[]> expected =
        new ThreadRanks().with(Loops.available().get(0)).run(1, job).get(0);
    Map<String, double[]> actual = ranks.run(1, job).get(0);
    assertThat(actual.keySet()).isEqualTo(expected.keySet());
    expected.forEach(
        (name, values) -> {
          double tolerance =
              (type == DataType.FLOAT32 ? 2e-6 : 1e-12) * (name.startsWith("product") ? 200 : 1);
          for (int i = 0; i < values.length; i++) {
            double got = actual.get(name)[i];
            if (Double.compare(got, values[i]) != 0
                && !(Math.abs(got - values[i]) <= tolerance * (1 + Math.abs(values[i])))) {
              fail("%s: element %d is %s, not %s", name, i, got, values[i]);
            }
          }
        });
  }

  private Map<String, double[]> compute() {
    for (int[] shape : MATRICES) {
      for (Kernel kernel : Kernel.values()) {
        run(kernel, shape[0], shape[1]);
      }
    }
    for (int[] sizes : PRODUCTS) {
      for (int variant = 0; variant < 12; variant++) {
        Product shape =
            new Product(sizes[0], sizes[1], sizes[2], (variant & 1) != 0, (variant & 2) != 0);
        Tensor c = gaussian(shape.m() * shape.n(), variant < 4 ? Double.NaN : 1);
        kernels.multiply(
            shape,
            gaussian(shape.m() * shape.k(), 1),
            gaussian(shape.k() * shape.n(), 1),
            variant < 4 ? 0 : variant < 8 ? 0.5 : 1,
            c);
        keep("product " + shape + variant, c);
      }
    }
    return results;
  }

  private void run(Kernel kernel, int rows, int columns) {
    int n = rows * columns;
    String name = kernel + " " + rows + " x " + columns;
    Tensor x = gaussian(n, 1);
    Tensor y = gaussian(n, 1);
    Tensor totals = comm.tensor(DataType.FLOAT64, 3);
    totals.copyFrom(new double[] {1, 2, 3});
    Tensor total = totals.slice(0, 1);
    // A switch expression, so that a new kernel does not compile without its case.
    Runnable call =
        switch (kernel) {
          case COMBINE ->
              () -> {
                kernels.fill(y, Double.NaN);
                kernels.combine(3, x, 0, y);
                kernels.combine(0.25, gaussian(n, 1), -2, y);
              };
          case SCALE -> () -> kernels.scale(-0.75, y);
          case MULTIPLY_ELEMENTS -> () -> kernels.multiplyElements(x, gaussian(n, 1), y);
          case SPARSE_PRODUCT ->
              () -> linear.product(sparse(rows, 9), columns, gaussian(9 * columns, 1), y);
          case SPARSE_TRANSPOSED_PRODUCT ->
              () ->
                  linear.addTransposedProduct(
                      sparse(7, rows), columns, gaussian(7 * columns, 1), y);
          case SPARSE_GRAM ->
              () -> {
                Tensor gram = gaussian(columns * columns, 1);
                linear.addGram(sparse(rows, columns), gaussian(rows, 0.1), gram);
                keep(name + " gram", gram);
              };
          case SCALE_ROWS -> () -> linear.scaleRows(gaussian(rows, 1), columns, x, y);
          case LOGISTIC_LOSS, HINGE_LOSS, SQUARED_LOSS ->
              () ->
                  linear.marginLoss(
                      kernel,
                      gaussian(1, 1),
                      whole(type, n, 0, 2),
                      whole(type, n, 0, 3),
                      0.5,
                      y,
                      total);
          case PENALISE -> () -> linear.penalise(gaussian(n, 1), whole(type, n, 0, 3), x, y, total);
          case STEEPEST ->
              () -> linear.steepest(whole(type, n, 0, 2), whole(type, n, -1, 2), x, y, total);
          case ORTHANT_STEP ->
              () ->
                  linear.orthantStep(
                      whole(type, n, 0, 2),
                      whole(type, n, -1, 2),
                      whole(type, n, -1, 2),
                      whole(type, n, -3, 4),
                      0.5,
                      y,
                      total);
          case ADD_SCALED -> () -> kernels.addScaled(x, -0.5, gaussian(n, 1), y);
          case FILL -> () -> kernels.fill(y, 1.5);
          case DOT ->
              () -> {
                kernels.addDot(x, y, totals.slice(0, 1));
                kernels.addDot(x, x, totals.slice(1, 1));
              };
          case GATHER_ROWS ->
              () -> kernels.gatherRows(x, columns, whole(DataType.INT32, rows, -1, rows + 1), y);
          case BIAS_SIGMOID -> () -> kernels.biasSigmoid(gaussian(columns, 50), y);
          case SIGMOID_BACKWARD -> () -> kernels.sigmoidBackward(x, y);
          case SOFTMAX_LOSS ->
              () ->
                  kernels.softmaxLoss(
                      gaussian(columns, 2),
                      whole(type, rows, 0, columns),
                      whole(type, rows, 0, 3),
                      0.5,
                      y,
                      total);
          case MOMENTUM ->
              () -> {
                Tensor velocity = gaussian(n, 1);
                kernels.momentum(0.1, 0.9, x, velocity, y);
                keep(name + " velocity", velocity);
              };
          case PAIR_SUMS, ADASUM ->
              () -> {
                wire.addPairSums(x, y, totals);
                wire.adasum(totals, kernel == Kernel.ADASUM, x, y);
              };
          case TO_FLOAT16, FROM_FLOAT16 -> () -> roundTrip(DataType.FLOAT16, x, y);
          case TO_BFLOAT16, FROM_BFLOAT16 -> () -> roundTrip(DataType.BFLOAT16, x, y);
          case COUNT_CLEARING ->
              () ->
                  wire.countClearing(
                      whole(type, n, -2, 3),
                      new Bar[] {new Bar(ONE, 0), new Bar(ONE, n / 2), new Bar(1, n)},
                      totals);
          case EXTRACT, ADD_ENTRIES ->
              () -> {
                Tensor entries = comm.tensor(DataType.INT64, n);
                Tensor taken = comm.tensor(DataType.INT32, 1);
                int[] count = new int[1];
                wire.extract(x, new Bar(ONE, 0), entries, taken);
                taken.copyTo(count);
                wire.addEntries(0.5, entries.slice(0, count[0]), y);
                keep(name + " rest", x);
              };
          case ADAM ->
              () -> {
                Tensor mean = comm.tensor(type, n);
                Tensor square = comm.tensor(type, n);
                kernels.adam(0.01, 0.9, 0.999, 1e-8, x, mean, square, y);
                kernels.adam(0.01, 0.9, 0.999, 1e-8, gaussian(n, 1), mean, square, y);
                keep(name + " mean", mean);
                keep(name + " square", square);
              };
        };
    call.run();
    keep(name, y);
    keep(name + " totals", totals);
  }

  /** About a third of the entries. */
  private SparseRows sparse(int rows, int columns) {
    int[] cells =
        IntStream.range(0, rows * columns).filter(cell -> random.nextInt(3) == 0).toArray();
    int[] ends = new int[rows + 1];
    Arrays.stream(cells).forEach(cell -> ends[cell / columns + 1]++);
    Arrays.parallelPrefix(ends, Integer::sum);
    Tensor starts = comm.tensor(DataType.INT32, ends.length);
    Tensor indices = comm.tensor(DataType.INT32, cells.length);
    starts.copyFrom(ends);
    indices.copyFrom(Arrays.stream(cells).map(cell -> cell % columns).toArray());
    return new SparseRows(columns, starts, indices, gaussian(cells.length, 0.3));
  }

  private void roundTrip(DataType format, Tensor from, Tensor to) {
    Tensor halves = comm.tensor(format, from.count());
    wire.narrow(0.125, from, halves);
    wire.widen(halves, to);
  }

  private Tensor gaussian(int count, double scale) {
    Tensor tensor = comm.tensor(type, count);
    tensor.copyFrom(random.doubles(count).map(ignored -> scale * random.nextGaussian()).toArray());
    return tensor;
  }

  private Tensor whole(DataType elements, int count, int from, int below) {
    Tensor tensor = comm.tensor(elements, count);
    tensor.copyFrom(random.ints(count, from, below).toArray());
    return tensor;
  }

  private void keep(String name, Tensor tensor) {
    double[] values = new double[(int) tensor.count()];
    tensor.copyTo(values);
    results.put(name, values);
  }
}
