package io.gradring.kernel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.compress.TopKSelector;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.family.glm.LinkFunction;
import io.gradring.ml.family.loss.FormulaLoss;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.sparse.RowBatch;
import io.gradring.ml.rows.sparse.RowSums;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.solver.Cholesky;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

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

  /** The doubles in step_kernels.h's step_state, of which the first is the squared norm. */
  private static final int STEP_STATE_COUNT = 7;

  private record Inputs(Size size, DataType type) {}

  private static final Map<Inputs, Map<String, double[]>> EXPECTED = new ConcurrentHashMap<>();

  /** A team of one, of several and of a warp; a block; and more than its registers hold. */
  private static final int[][] LOGITS = {{300, 1}, {70, 3}, {9, 256}, {5, 257}, {3, 2501}};

  /** Tiles of the most rows, of a few and of the fewest, of which a stripe has several. */
  private static final int[][] DENSE_ROWS = {{2500, 3}, {170, 128}, {17, 1024}, {9, 2048}};

  private static final int[][] PRODUCTS = {
    {1, 1, 1},
    {6, 16, 8},
    {13, 5, 3},
    {1, 70, 33},
    {70, 1, 33},
    {9, 1, 1},
    // The host has other tiles for few columns. The last two fill its workspace.
    {197, 10, 390},
    {200, 5, 33},
    {2350, 14, 32},
    {32, 14, 2350},
    {1, 9001, 5},
    {5, 3, 4200},
    {37, 277, 530}
  };

  private final InternalCommunicator comm;
  private final Kernels kernels;
  private final TopKSelector selector;
  private final SparseProducts sparse;
  private final DataType type;
  private final Random random = new Random(1);
  private final Map<String, double[]> results = new TreeMap<>();

  private KernelResults(InternalCommunicator comm, DataType type) {
    this.comm = comm;
    this.kernels = comm.kernels();
    this.selector = new TopKSelector(comm.kernels(), comm::tensor);
    this.sparse = new SparseProducts(comm);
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
            first -> new ThreadRanks().with(CpuLoops.available().get(0)).run(1, job).get(0));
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
      for (String kernel : DeclaredKernels.ALL.keySet()) {
        run(kernel, shape[0], shape[1]);
      }
    }
    for (int[] shape : LOGITS) {
      run("SoftmaxLoss", shape[0], shape[1]);
    }
    for (int[] shape : DENSE_ROWS) {
      run("DenseLoss", shape[0], shape[1]);
    }
    for (int width : new int[] {1, 3, 9}) {
      sparseProducts("few and long", 3, 2600, row -> 2100 + row, width);
      sparseProducts("many and short", 2300, 5, row -> row % 3, width);
      sparseProducts("skewed", 40, 1024, row -> row % 16 == 0 ? 1024 : 0, width);
    }
    if (type == DataType.FLOAT64) {
      rowSums("one", 1, 1, 1, row -> 0);
      rowSums("skewed", 700, 10, 9, row -> row % 5 > 0 ? 3 : row % 9);
      rowSums("ends on cuts", 256, 3, 6, row -> row / 128 * 4);
      rowSums("wide", 200, 300, 2, row -> row % 2);
      rowSums("many", size == Size.FULL ? 300_000 : 600, 2, 300, row -> random.nextInt(300));
      new TreeKernelCases(comm, random, this::keep).run(size == Size.FULL ? 30_000 : 1100);
    }
    for (int[] sizes : size == Size.FULL ? PRODUCTS : new int[0][]) {
      for (int variant = 0; variant < 12; variant++) {
        GemmShape shape =
            new GemmShape(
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
    // The host takes a narrow matrix times itself in half the work.
    for (int columns : size == Size.FULL ? new int[] {2, 13, 52, 126, 127} : new int[0]) {
      for (double beta : new double[] {0, 0.5}) {
        Tensor a = gaussian(300 * columns, 1);
        Tensor c = gaussian(columns * columns, beta == 0 ? Double.NaN : 1);
        kernels.multiply(GemmShape.of(columns, columns, 300).withTransposedA(), a, a, beta, c);
        keep("product of " + columns + " columns with themselves " + beta, c);
      }
    }
    return results;
  }

  /** A kernel that needs no particular inputs needs no case. */
  private void run(String kernel, int rows, int columns) {
    int n = rows * columns;
    String name = kernel + " " + rows + " x " + columns;
    Tensor x = gaussian(n, 1);
    Tensor y = gaussian(n, 1);
    Launch launch =
        new Launch(kernel, name)
            .with("n", (long) n)
            .with("rows", (long) rows)
            .with("columns", (long) columns);

    switch (kernel) {
      case "Combine" -> {
        kernels.fill(y, Double.NaN);
        kernels.combine(3, x, 0, y);
        kernels.combine(0.25, gaussian(n, 1), -2, y);
        keep(name, y);
      }
      case "FromFloat64", "ToFloat64" -> {
        Tensor wide = comm.tensor(DataType.FLOAT64, n);
        kernels.fill(wide, Double.NaN);
        kernels.toFloat64(x, 0, wide);
        kernels.toFloat64(y, 0.5, wide);
        kernels.fromFloat64(wide, y);
        keep(name, y);
      }
      case "GatherRows" -> {
        kernels.gatherRows(x, columns, whole(DataType.INT32, rows, -1, rows + 1), y);
        keep(name, y);
      }
      case "SparseProduct", "TiledProduct" -> {
        sparse.product(sparse(rows, 9), columns, gaussian(9 * columns, 1), y);
        keep(name, y);
      }
      case "SparseTransposedProduct", "AddCarries" -> {
        sparse.addTransposedProduct(sparse(7, rows), columns, gaussian(7 * columns, 1), y);
        keep(name, y);
      }
      case "SparseGram",
          "SumByKey",
          "CountKeys",
          "ScanRows",
          "PlaceByKey",
          "SumPieces",
          "AddCarriedPieces" -> {
        // A CPU and a GPU have different kernels for these, so rowSums runs them.
      }
      case "RouteRows", "AddHistograms", "SubtractHistograms", "AddLeaves", "SetTargets" -> {
        // TreeKernelCases runs these.
      }
      case "PackTriangle" ->
          launch
              .with("rows", (long) columns)
              .with("packed", comm.tensor(DataType.FLOAT64, Cholesky.packedLength(columns)))
              .run();
      case "LogisticLoss", "HingeLoss", "SquaredLoss" ->
          launch.with("labels", whole(type, n, 0, 2)).with("weights", whole(type, n, 0, 3)).run();
      case "DenseLoss" -> denseLosses(name, rows, columns);
      case "SoftmaxLoss" -> {
        Tensor total = gaussian(DataType.FLOAT64, 1, 1);
        MarginLoss.softmax(kernels)
            .apply(
                gaussian(columns, 2),
                whole(type, rows, 0, columns),
                whole(type, rows, 0, 3),
                0.5,
                y,
                total);
        keep(name, y);
        keep(name + " total", total);
      }
      case "LinkMeans", "LinkSlopes" -> links(kernel, name, n);
      case "Reweigh" -> families(name, n);
      case "ObserveInformation" -> information(name, Math.min(n, 300));
      case "WeightedDesign" ->
          launch
              .with("weights", whole(DataType.FLOAT64, rows, 0, 4))
              .with("design", comm.tensor(DataType.FLOAT64, n + 2L * rows))
              .run();
      case "Penalise" -> launch.with("l2", whole(type, n, 0, 3)).run();
      case "Steepest" ->
          launch.with("l1", whole(type, n, 0, 2)).with("x", whole(type, n, -1, 2)).run();
      case "OrthantStep" ->
          launch
              .with("l1", whole(type, n, 0, 2))
              .with("x", whole(type, n, -1, 2))
              .with("steepest", whole(type, n, -1, 2))
              .with("direction", whole(type, n, -3, 4))
              .run();
      case "BoundedStep", "ProjectGradient" ->
          launch
              .with("lower", whole(type, n, -2, 0))
              .with("upper", whole(type, n, 1, 3))
              .with("x", whole(type, n, -1, 2))
              .with("lastX", whole(type, n, -1, 2))
              .with("gradient", whole(type, n, -1, 2))
              .with("direction", whole(type, n, -9, 10))
              // A sum of exactly 0 then leaves it unchanged in every form.
              .with("total", whole(DataType.FLOAT64, 1, 1, 3))
              .run();
      case "HuberLoss" ->
          launch
              .with("weights", whole(type, n, 0, 3))
              .with("epsilon", 1.5)
              .with("sigma", whole(DataType.FLOAT64, 1, 1, 3))
              .run();
      case "BiasSigmoid" -> launch.with("bias", gaussian(columns, 50)).run();
      case "DecideStep" -> steps(name, state -> {});
      case "Clip", "Restore", "Descend", "Momentum" ->
          steps(name, state -> launch.with("state", state).run());
      case "Adam" -> {
        launch
            .with("rate", 0.01)
            .with("beta1", 0.9)
            .with("beta2", 0.999)
            .with("epsilon", 1e-8)
            .with("mean", comm.tensor(type, n))
            .with("square", comm.tensor(type, n));
        steps(name, state -> launch.with("state", state).with("gradient", gaussian(n, 1)).run());
      }
      case "PairSums", "CombinePair" -> {
        boolean isUpper = kernel.equals("CombinePair");
        adasum(name, x, y, isUpper);
        adasumOfHalves(name, isUpper ? DataType.FLOAT16 : DataType.BFLOAT16, n);
      }
      case "CountDigits" -> send(name, x, n / 7 + 1, y);
      case "ChooseDigit" -> send(name, whole(type, n, -2, 3), n / 2 + 1, y);
      case "CountSelected" -> send(name, whole(type, n, 0, 2), n, y);
      case "Extract", "AddEntries" -> send(name, x, 0, y);
      case "SquaredNorms",
          "HashRows",
          "SparseCenterProducts",
          "DivideByLengths",
          "MoveCenters",
          "MeasureCenters",
          "TransposeCenters",
          "WaitingTimes",
          "KeepNearer",
          "LoosenBounds",
          "NearestCenters",
          "CenterTransposed" -> {
        // They have only one form.
        if (type == DataType.FLOAT64) {
          onRows(kernel, name + " sparse", Math.min(rows, 100), columns, true);
          onRows(kernel, name + " dense", Math.min(rows, 100), columns, false);
        }
      }
      default -> launch.run();
    }
  }

  /** The host gets the same sums from two products. */
  private void denseLosses(String name, int rows, int columns) {
    for (FormulaLoss.Formula formula : FormulaLoss.Formula.values()) {
      FormulaLoss loss = new FormulaLoss(kernels, formula);
      Tensor x = gaussian(rows * columns, 1);
      Tensor model = gaussian(columns + 1, 1 / Math.sqrt(columns));
      Tensor labels = whole(type, rows, 0, 2);
      Tensor weights = whole(type, rows, 0, 3);
      Tensor slopes = gaussian(columns + 1, 1);
      Tensor total = gaussian(DataType.FLOAT64, 1, 1);
      Tensor ones = comm.tensor(type, rows);
      kernels.fill(ones, 1);
      if (loss.readsRowsOnce(type, columns)) {
        DeviceChunk chunk = new DeviceChunk(labels, weights, x, null);
        loss.addDense(chunk, model, ones, 0.25, comm.newScratch(), slopes, total);
      } else {
        Tensor z = comm.tensor(type, rows);
        kernels.multiply(GemmShape.of(rows, 1, columns), x, model.slice(0, columns), 0, z);
        loss.apply(model.slice(columns, 1), labels, weights, 0.25, z, total);
        kernels.multiply(GemmShape.of(1, columns, rows), z, x, 1, slopes.slice(0, columns));
        kernels.multiply(GemmShape.of(1, 1, rows), z, ones, 1, slopes.slice(columns, 1));
      }
      keep("product in " + name + " " + formula, slopes);
      keep("product in " + name + " total " + formula, total);
    }
  }

  /** For the kernels of K-means and PCA. Each takes the arguments that it has. */
  private void onRows(String kernel, String name, int rows, int columns, boolean compressed) {
    SparseRows x = sparse(rows, columns);
    // More than a warp has lanes.
    int k = columns + 2;
    double[] centers = random.doubles((long) k * columns, -1, 1).toArray();
    // A tie, which the first must win.
    System.arraycopy(centers, 0, centers, (k - 1) * columns, columns);
    double[] norms = new double[k];
    IntStream.range(0, centers.length)
        .forEach(at -> norms[at / columns] += centers[at] * centers[at]);
    Launch launch =
        new Launch(kernel, name)
            .with("rows", (long) rows)
            .with("columns", (long) columns)
            .with("values", compressed ? x.values() : gaussian(rows * columns, 1))
            .with("k", (long) k)
            .with("centers", tensorOf(centers))
            .with("byColumn", tensorOf(centers))
            .with("centerNorms", tensorOf(norms))
            .with("normErrors", gaussian(k, 1e-3))
            .with("norms", whole(type, kernel.equals("MeasureCenters") ? k : rows, 1, 9))
            .with("nearest", whole(DataType.INT32, rows, 0, k))
            .with("hashes", whole(DataType.INT64, rows, -1000, 1000))
            .with("weights", whole(type, kernel.equals("MoveCenters") ? k : rows, 0, 4))
            .with("n", (long) rows)
            .with("salt", -77L)
            .with("first", 5L)
            .with("depth", rows + 5L)
            .with("offset", 2L);
    if (compressed) {
      launch.with("starts", x.starts()).with("indices", x.indices());
    } else if (kernel.equals("SparseCenterProducts")) {
      return;
    } else {
      launch.with("starts", null).with("indices", null);
    }
    for (long pass = 0; pass < 3; pass++) {
      long flag = pass % 2;
      // Of the guessed bounds, some are past every distance. The others start as products.
      launch.with(
          "bounds", flag == 1 ? whole(type, rows * k, 0, 4 + columns) : gaussian(rows * k, 1));
      launch.with("unit", compressed ? flag : 1 - flag).with("guessed", flag);
      launch.with("keeps", pass < 2 ? 1L : 0L).run();
    }
  }

  private Tensor tensorOf(double[] values) {
    Tensor tensor = comm.tensor(type, values.length);
    tensor.copyFrom(values);
    return tensor;
  }

  /**
   * A kernel on seeded arguments, but for those that are given. It keeps the tensors that change.
   */
  private final class Launch {
    private final String kernel;
    private final String name;
    private final Map<String, Object> arguments = new HashMap<>();
    private int runs;

    Launch(String kernel, String name) {
      this.kernel = kernel;
      this.name = name;
    }

    Launch with(String argument, Object value) {
      arguments.put(argument, value);
      return this;
    }

    void run() {
      RecordComponent[] components = DeclaredKernels.ALL.get(kernel).getRecordComponents();
      Map<String, double[]> before = new HashMap<>();
      Object[] values = new Object[components.length];
      for (int i = 0; i < values.length; i++) {
        RecordComponent component = components[i];
        if (!arguments.containsKey(component.getName())) {
          arguments.put(component.getName(), seeded(component));
        }
        values[i] = arguments.get(component.getName());
        if (values[i] instanceof Tensor tensor) {
          before.put(component.getName(), read(tensor));
        }
      }
      kernels.launch(DeclaredKernels.create(kernel, values));
      runs++;
      before.forEach(
          (argument, old) -> {
            double[] now = read((Tensor) arguments.get(argument));
            if (!Arrays.equals(old, now)) {
              results.put(name + " " + argument + " " + runs, now);
            }
          });
    }

    private Object seeded(RecordComponent component) {
      if (component.getType() == double.class) {
        // A power of two, so that scaling rounds alike in every form.
        return 1.0 / (2 << random.nextInt(3));
      }
      Operand operand = component.getAnnotation(Operand.class);
      assertThat(operand)
          .as("%s needs a case that gives %s", kernel, component.getName())
          .isNotNull();
      long count =
          Arrays.stream(operand.count().split(" \\* ", -1))
              .mapToLong(
                  factor ->
                      arguments.containsKey(factor)
                          ? (Long) arguments.get(factor)
                          : Long.parseLong(factor))
              .reduce(1, Math::multiplyExact);
      return gaussian(operand.type().length == 0 ? type : operand.type()[0], (int) count, 1);
    }
  }

  /** The powers are those with loops of their own, a fraction, and an even and an odd inverse. */
  private void links(String kernel, String name, int n) {
    for (LinkFunction.Kind kind : LinkFunction.Kind.values()) {
      boolean isPower = kind == LinkFunction.Kind.POWER;
      for (double power : isPower ? new double[] {1, -1, 0.4, -0.5, 1.0 / 3} : new double[] {0}) {
        int count = kind == LinkFunction.Kind.LOG ? n : Math.min(n, 300);
        new Launch(kernel, name + " " + kind + " " + power)
            .with("n", (long) count)
            .with("link", kind.code)
            .with("power", power)
            .with("least", -20.0)
            .with("most", 50.0)
            .with("margins", gaussian(DataType.FLOAT64, count, 4))
            .with("means", uniform(count, isPower ? -1 : 0, 1))
            .run();
      }
    }
  }

  private void information(String name, int n) {
    for (LinkFunction.Kind kind : LinkFunction.Kind.values()) {
      boolean isPower = kind == LinkFunction.Kind.POWER;
      new Launch("ObserveInformation", name + " " + kind)
          .with("n", (long) n)
          .with("binomial", isPower || kind == LinkFunction.Kind.LOG ? 0L : 1L)
          .with("power", isPower ? 0.0 : 1.5)
          .with("link", kind.code)
          .with("linkPower", isPower ? 0.5 : 0.0)
          .with("labels", uniform(n, 0, 1))
          .with("means", uniform(n, 0.01, 0.99))
          .run();
    }
  }

  /** The power -1 stands for the binomial family. */
  private void families(String name, int n) {
    for (double power : new double[] {-1, 0, 1, 1.5, 2, 3}) {
      int count = power == 1 ? n : Math.min(n, 300);
      new Launch("Reweigh", name + " " + power)
          .with("n", (long) count)
          .with("binomial", power < 0 ? 1L : 0L)
          .with("power", power)
          .with("labels", power < 2 ? whole(DataType.FLOAT64, count, 0, 2) : uniform(count, 0.1, 3))
          .with("weights", whole(DataType.FLOAT64, count, 0, 3))
          .with("means", uniform(count, 0.01, 0.99))
          .run();
    }
  }

  /** A step that is clipped, one that is skipped, and one that is neither. */
  private void steps(String name, Consumer<Tensor> follow) {
    Tensor state = comm.tensor(DataType.FLOAT64, STEP_STATE_COUNT);
    long number = 0;
    for (double square : new double[] {100, Double.POSITIVE_INFINITY, 1}) {
      kernels.fill(state.slice(0, 1), square);
      kernels.launch(
          DeclaredKernels.create("DecideStep", 1L, 0.5, 2.0, 0.9, 0.999, ++number, state));
      follow.accept(state);
      keep(name + " state " + number, state);
    }
  }

  /** Moves the {@code wanted} largest elements from x to y; for 0, those of at least 1. */
  private void send(String name, Tensor x, int wanted, Tensor y) {
    DeviceTensor entries = comm.tensor(DataType.INT64, wanted == 0 ? x.count() : wanted);
    if (wanted == 0) {
      selector.selectFrom(1);
    } else {
      selector.selectLargest(x, wanted);
    }
    keep(name + " count", selector.countSelected(x));
    selector.extract(x, entries);
    selector.addEntries(0.5, entries, y);
    keep(name, y);
    keep(name + " rest", x);
  }

  private void adasum(String name, Tensor theirs, Tensor mine, boolean mineIsUpper) {
    Tensor totals = comm.tensor(DataType.FLOAT64, 3);
    totals.copyFrom(new double[] {1, 2, 3});
    kernels.launch(DeclaredKernels.create("PairSums", mine.count(), theirs, mine, totals));
    kernels.launch(
        DeclaredKernels.create(
            "CombinePair", mine.count(), totals, mineIsUpper ? 1L : 0L, theirs, mine));
    keep(name, mine);
    keep(name + " totals", totals);
  }

  /** The totals are given, so that every result is exact in 16 bits. */
  private void adasumOfHalves(String name, DataType format, long n) {
    Tensor theirs = whole(format, (int) n, -4, 5);
    Tensor mine = whole(format, (int) n, -4, 5);
    Tensor totals = comm.tensor(DataType.FLOAT64, 3);
    kernels.launch(DeclaredKernels.create("PairSums", n, theirs, mine, totals));
    keep(name + " sums of halves", totals);
    totals.copyFrom(new double[] {1, 1, 2});
    kernels.launch(DeclaredKernels.create("CombinePair", n, totals, 1L, theirs, mine));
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

  private void rowSums(String name, int rows, int columns, int groups, IntUnaryOperator key) {
    Tensor keys = comm.tensor(DataType.INT32, rows);
    keys.copyFrom(IntStream.range(0, rows).map(key).toArray());
    Tensor weights = gaussian(rows, 1);
    IntUnaryOperator lengths = row -> random.nextInt(Math.min(columns, 5) + 1);
    SparseRows x = SparseInputs.on(comm, type, SparseInputs.random(rows, columns, lengths, random));
    Tensor sums = gaussian(groups * columns, 1);
    Tensor totals = gaussian(groups, 1);
    Tensor gram = gaussian(columns * columns, 1);
    try (RowSums rowSums = new RowSums(comm)) {
      RowSums.Grouping grouping = rowSums.byKey(keys, groups);
      rowSums.addRows(
          grouping, RowBatch.of(columns, weights, gaussian(rows * columns, 1), null), sums);
      rowSums.addRows(grouping, RowBatch.of(columns, weights, x.values(), x), sums);
      rowSums.addValues(grouping, weights, totals);
      rowSums.addGram(x, weights, gram);
    }
    keep("sums of groups of rows, " + name, sums);
    keep("sums of groups of values, " + name, totals);
    keep("product of sparse rows with themselves, " + name, gram);
  }

  /** About a third of the entries. */
  private SparseRows sparse(int rows, int columns) {
    IntUnaryOperator lengths = row -> random.nextInt(2 * columns / 3 + 1);
    return SparseInputs.on(comm, type, SparseInputs.random(rows, columns, lengths, random));
  }

  private Tensor gaussian(int count, double scale) {
    return gaussian(type, count, scale);
  }

  private Tensor gaussian(DataType elements, int count, double scale) {
    Tensor tensor = comm.tensor(elements, count);
    // Several times as quick as the Gaussians of Random.
    SplittableRandom normal = new SplittableRandom(random.nextLong());
    double[] values = new double[count];
    Arrays.setAll(values, i -> scale * normal.nextGaussian());
    tensor.copyFrom(values);
    return tensor;
  }

  private Tensor uniform(int count, double from, double below) {
    Tensor tensor = comm.tensor(DataType.FLOAT64, count);
    tensor.copyFrom(random.doubles(count, from, below).toArray());
    return tensor;
  }

  private Tensor whole(DataType elements, int count, int from, int below) {
    Tensor tensor = comm.tensor(elements, count);
    tensor.copyFrom(random.ints(count, from, below).toArray());
    return tensor;
  }

  private void keep(String name, Tensor tensor) {
    results.put(name, read(tensor));
  }

  private static double[] read(Tensor tensor) {
    double[] values = new double[(int) tensor.count()];
    tensor.copyTo(values);
    return values;
  }
}
