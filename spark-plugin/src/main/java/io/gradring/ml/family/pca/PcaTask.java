package io.gradring.ml.family.pca;

import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
import java.util.Arrays;
import org.apache.spark.util.Utils;

/**
 * The first k principal components, and the share of the variance that each explains.
 *
 * @param column the input's name, for errors
 */
public record PcaTask(int k, String column) implements FitTask<Eigenpairs> {
  /** With more columns, the covariance's eigenvectors take longer than passes over the rows. */
  private static final int USUAL_MATRIX_COLUMNS = 2048;

  private static final int MAX_MATRIX_COLUMNS = 4096;

  /** Passes pay only if the components are few beside the columns. */
  private static final int COLUMNS_PER_COMPONENT = 8;

  private static final int MAX_WIDE_COMPONENTS = MAX_MATRIX_COLUMNS / COLUMNS_PER_COMPONENT;

  /** Left for Spark's own objects. */
  private static final long SPARKS_HEAP = 96L << 20;

  @Override
  public RowForm rowForm() {
    return RowForm.of(Labels.REAL);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns, Math.min(k, summary.columns()), "components");
  }

  @Override
  public Workload workload(InputSize input) {
    double columns = input.columns();
    double perRow =
        Math.min(
            columns, (double) input.bytes() / Double.BYTES / (double) Math.max(1, input.rows()));
    int block = WideComponents.blockWidth(k);
    return usesMatrix(input.columns())
        ? Workload.products(input, perRow / 2, columns * columns / 2)
        : Workload.products(input, 2.0 * block, 2 * columns * block);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    long varying =
        Arrays.stream(summary.featureMoments().variances())
            .filter(variance -> variance > 0)
            .count();
    // The solver needs room for its three blocks.
    if (!usesMatrix(summary.columns()) && varying >= 4L * WideComponents.blockWidth(k)) {
      rows.dropConstantColumns(summary.featureMoments());
    }
  }

  @Override
  public Eigenpairs run(FitContext context) throws BadInputException {
    DataSummary summary = context.summary();
    double trace =
        (double) summary.rows() * Arrays.stream(summary.featureMoments().variances()).sum();
    check(summary, trace);
    if (trace == 0) {
      context.recorder().warn("all rows are the same, so no direction explains any variance");
      return axes(summary.columns());
    } else if (!usesMatrix(summary.columns())) {
      return new WideComponents(context, k, trace).find();
    }
    BadInputException.agree(
        context.communicator(),
        context.communicator().rank() == 0 ? heapProblem(summary.columns()) : "");
    double[][] matrix = new ScatterMatrix(context).compute();
    for (double[] row : matrix) {
      Arrays.setAll(row, j -> row[j] / trace);
    }
    return matrix.length == 0
        ? new Eigenpairs(new double[0], matrix)
        : SymmetricEigen.largest(matrix, k, context.communicator().health()::check);
  }

  private boolean usesMatrix(int columns) {
    return columns <= USUAL_MATRIX_COLUMNS
        || (columns <= MAX_MATRIX_COLUMNS && k > columns / COLUMNS_PER_COMPONENT);
  }

  private void check(DataSummary summary, double trace) throws BadInputException {
    if (k > summary.columns()) {
      throw new BadInputException(
          "k is %d, and the column '%s' has only %d features. Lower k"
              .formatted(k, column, summary.columns()));
    } else if (summary.rows() < 2) {
      throw new BadInputException(
          "the column '" + column + "' has one row, and a covariance takes two");
    } else if (!Double.isFinite(trace)) {
      throw new BadInputException(
          "the variance of the column '"
              + column
              + "' is too large for float64. Scale the features down");
    } else if (summary.columns() > MAX_MATRIX_COLUMNS && k > MAX_WIDE_COMPONENTS) {
      throw new BadInputException(
          "k is %d, and with more than %d features it may be at most %d"
              .formatted(k, MAX_MATRIX_COLUMNS, MAX_WIDE_COMPONENTS));
    }
  }

  /** Rank 0 holds the matrix, twice as much in rotations, and the components in two orders. */
  private String heapProblem(int columns) {
    long bytes = SPARKS_HEAP + Double.BYTES * (3L * columns + 2L * k) * columns;
    long heap = Runtime.getRuntime().maxMemory();
    return bytes <= heap
        ? ""
        : "the covariance of %d features needs a heap of at least %s for the first worker, and it is %s. Raise spark.executor.memory, or in local mode spark.driver.memory"
            .formatted(columns, Utils.bytesToString(bytes), Utils.bytesToString(heap));
  }

  /** As in MLlib, each axis explains a share of 0 / 0. */
  private Eigenpairs axes(int columns) {
    double[] shares = new double[k];
    double[][] axes = new double[k][columns];
    for (int j = 0; j < k; j++) {
      shares[j] = Double.NaN;
      axes[j][j] = 1;
    }
    return new Eigenpairs(shares, axes);
  }
}
