package io.gradring.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Kernel;
import io.gradring.core.Kernels;
import io.gradring.core.LinearKernels;
import io.gradring.core.Product;
import io.gradring.core.SparseKernels;
import io.gradring.core.SparseRows;
import io.gradring.core.StepKernels;
import io.gradring.core.WireKernels;
import io.gradring.host.Loops;
import io.gradring.testing.Ranks;
import io.gradring.testing.ThreadRanks;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;

/**
 * Runs every kernel on seeded inputs, so that a backend can be held against the plain Java loops.
 */
public final class KernelResults {
  /** The inputs: shapes of matrices, and whether products by BLAS are among them. */
  public enum Size {
    /** Edges of tiles and blocks, and more elements than a GPU's grid has threads. */
    FULL,
    /** The same edges in as few elements as will do, and no products. */
    SMALL;

    int[][] matrices() {
      return this == FULL
          ? new int[][] {{1, 1}, {7, 10}, {1100, 263}}
          : new int[][] {{1, 1}, {7, 10}, {35, 33}};
    }
  }

  private record Inputs(Size size, DataType type) {}

  private static final Map<Inputs, Map<String, double[]>> EXPECTED = new ConcurrentHashMap<>();

  /** A team of one, of several and of a warp; a block; and more than its registers hold. */
  private static final int[][] LOGITS = {{300, 1}, {70, 3}, {9, 256}, {5, 257}, {3, 2501}};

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

  private final Communicator comm;
  private final Kernels kernels;
  private final WireKernels wire;
  private final LinearKernels linear;
  private final SparseKernels sparse;
  private final DataType type;
  private final Random random = new Random(1);
  private final Map<String, double[]> results = new TreeMap<>();

  private KernelResults(Communicator comm, DataType type) {
    this.comm = comm;
    this.kernels = Kernels.of(comm);
    this.wire = WireKernels.of(comm);
    this.linear = LinearKernels.of(comm);
    this.sparse = new SparseKernels(comm);
    this.type = type;
  }

  public static void assertLikePlainJava(Ranks ranks, DataType type) {
    assertLikePlainJava(ranks, type, Size.FULL);
  }

  /** Returns the results. */
  public static Map<String, double[]> assertLikePlainJava(Ranks ranks, DataType type, Size size) {
    Ranks.Job<Map<String, double[]>> job = comm -> new KernelResults(comm, type).compute(size);
    Map<String, double[]> expected =
        EXPECTED.computeIfAbsent(
            new Inputs(size, type),
            first -> new ThreadRanks().with(Loops.available().get(0)).run(1, job).get(0));
    Map<String, double[]> actual = ranks.run(1, job).get(0);
    assertThat(actual.keySet()).isEqualTo(expected.keySet());
    expected.forEach(
        (name, values) -> {
          double tolerance =
              (type == DataType.FLOAT32 ? 2e-6 : 1e-12) * (name.startsWith("product") ? 200 : 1);
          double[] results = actual.get(name);
          for (int i = 0; i < values.length; i++) {
            double got = results[i];
            if (Double.compare(got, values[i]) != 0
                && !(Math.abs(got - values[i]) <= tolerance * (1 + Math.abs(values[i])))) {
              fail("%s: element %d is %s, not %s", name, i, got, values[i]);
            }
          }
        });
    return actual;
  }

  private Map<String, double[]> compute(Size size) {
    for (int[] shape : size.matrices()) {
      for (Kernel kernel : Kernel.values()) {
        run(kernel, shape[0], shape[1]);
      }
    }
    for (int[] shape : LOGITS) {
      run(Kernel.SOFTMAX_LOSS, shape[0], shape[1]);
    }
    for (int width : new int[] {1, 3}) {
      sparseProducts("few and long", 3, 2600, row -> 2100 + row, width);
      sparseProducts("many and short", 2300, 5, row -> row % 3, width);
      sparseProducts("skewed", 40, 1024, row -> row % 16 == 0 ? 1024 : 0, width);
    }
    for (int[] sizes : size == Size.FULL ? PRODUCTS : new int[0][]) {
      for (int variant = 0; variant < 12; variant++) {
        Product shape =
            new Product(
                sizes[0], sizes[1], sizes[2], (variant & 1) != 0, (variant & 2) != 0, false);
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
          case FROM_FLOAT64, TO_FLOAT64 ->
              () -> {
                Tensor wide = comm.tensor(DataType.FLOAT64, n);
                kernels.fill(wide, Double.NaN);
                kernels.toFloat64(x, 0, wide);
                kernels.toFloat64(y, 0.5, wide);
                kernels.fromFloat64(wide, y);
              };
          case SPARSE_PRODUCT, TILED_PRODUCT ->
              () -> sparse.product(sparse(rows, 9), columns, gaussian(9 * columns, 1), y);
          case SPARSE_TRANSPOSED_PRODUCT, ADD_CARRIES ->
              () ->
                  sparse.addTransposedProduct(
                      sparse(7, rows), columns, gaussian(7 * columns, 1), y);
          case SPARSE_GRAM, GRAM_BY_COLUMN ->
              () -> {
                Tensor gram = gaussian(columns * columns, 1);
                sparse.addGram(
                    sparse(Math.min(rows, 100), columns), gaussian(Math.min(rows, 100), 0.1), gram);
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
          case DECIDE_STEP, CLIP -> () -> steps(name, step -> step.clip(y));
          case RESTORE -> () -> steps(name, step -> step.restore(gaussian(n, 1), y));
          case DESCEND -> () -> steps(name, step -> step.descend(0.1, x, y));
          case MOMENTUM ->
              () -> {
                Tensor velocity = gaussian(n, 1);
                steps(name, step -> step.momentum(0.1, 0.9, x, velocity, y));
                keep(name + " velocity", velocity);
              };
          case PAIR_SUMS, ADASUM ->
              () -> {
                wire.addPairSums(x, y, totals);
                wire.adasum(totals, kernel == Kernel.ADASUM, x, y);
                adasumOfHalves(
                    name, kernel == Kernel.ADASUM ? DataType.FLOAT16 : DataType.BFLOAT16, n);
              };
          case TO_FLOAT16, FROM_FLOAT16 -> () -> roundTrip(DataType.FLOAT16, x, y);
          case TO_BFLOAT16, FROM_BFLOAT16 -> () -> roundTrip(DataType.BFLOAT16, x, y);
          case COUNT_DIGITS -> () -> send(name, x, n / 7 + 1, y, total);
          case CHOOSE_DIGIT -> () -> send(name, whole(type, n, -2, 3), n / 2 + 1, y, total);
          case COUNT_SELECTED -> () -> send(name, whole(type, n, 0, 2), n, y, total);
          case EXTRACT, ADD_ENTRIES -> () -> send(name, x, 0, y, total);
          case ADAM ->
              () -> {
                Tensor mean = comm.tensor(type, n);
                Tensor square = comm.tensor(type, n);
                steps(
                    name,
                    step -> step.adam(0.01, 0.9, 0.999, 1e-8, gaussian(n, 1), mean, square, y));
                keep(name + " mean", mean);
                keep(name + " square", square);
              };
        };
    call.run();
    keep(name, y);
    keep(name + " totals", totals);
  }

  /** A step that is clipped, one that is skipped, and one that is neither. */
  private void steps(String name, Consumer<StepKernels> follow) {
    Tensor state = comm.tensor(DataType.FLOAT64, StepKernels.STATE_COUNT);
    StepKernels step = new StepKernels(comm, state);
    int number = 0;
    for (double square : new double[] {100, Double.POSITIVE_INFINITY, 1}) {
      kernels.fill(state.slice(StepKernels.SQUARE, 1), square);
      step.decide(0.5, 2, 0.9, 0.999, ++number);
      follow.accept(step);
      keep(name + " state " + number, state);
    }
  }

  /** Moves the {@code wanted} largest elements from x to y; for 0, those of at least 1. */
  private void send(String name, Tensor x, int wanted, Tensor y, Tensor total) {
    Tensor selection = comm.tensor(DataType.INT64, WireKernels.SELECTION_COUNT);
    Tensor entries = comm.tensor(DataType.INT64, wanted == 0 ? x.count() : wanted);
    if (wanted == 0) {
      wire.selectFrom(1, selection);
    } else {
      wire.selectLargest(x, wanted, selection);
    }
    wire.countSelected(x, selection, total);
    wire.extract(x, selection, entries, comm.tensor(DataType.INT64, 1));
    wire.addEntries(0.5, entries, y);
    keep(name + " rest", x);
  }

  /** The totals are given, so that every result is exact in 16 bits. */
  private void adasumOfHalves(String name, DataType format, int n) {
    Tensor theirs = whole(format, n, -4, 5);
    Tensor mine = whole(format, n, -4, 5);
    Tensor totals = comm.tensor(DataType.FLOAT64, 3);
    wire.addPairSums(theirs, mine, totals);
    keep(name + " sums of halves", totals);
    totals.copyFrom(new double[] {1, 1, 2});
    wire.adasum(totals, true, theirs, mine);
    keep(name + " halves", mine);
  }

  private void sparseProducts(
      String name, int rows, int columns, IntUnaryOperator lengths, int width) {
    SparseRows x = SparseInputs.on(comm, type, SparseInputs.random(rows, columns, lengths, random));
    Tensor z = gaussian(rows * width, Double.NaN);
    Tensor w = gaussian(columns * width, 1);
    sparse.product(x, width, w, z);
    sparse.addTransposedProduct(x, width, gaussian(rows * width, 1), w);
    keep("product of sparse rows, " + name + ", by " + width, z);
    keep("product of sparse columns, " + name + ", by " + width, w);
  }

  /** About a third of the entries. */
  private SparseRows sparse(int rows, int columns) {
    IntUnaryOperator lengths = row -> random.nextInt(2 * columns / 3 + 1);
    return SparseInputs.on(comm, type, SparseInputs.random(rows, columns, lengths, random));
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
