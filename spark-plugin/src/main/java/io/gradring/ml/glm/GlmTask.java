package io.gradring.ml.glm;

import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.fit.InputSize;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.fit.Workload;
import io.gradring.ml.input.BadInputException;

/**
 * Generalized linear regression.
 *
 * @param label the column's name, for errors
 */
public record GlmTask(GlmKind kind, double regParam, boolean intercept, String label)
    implements FitTask<GlmSolution> {
  /** MLlib's limit too. Every rank keeps a matrix of so many rows and columns. */
  private static final int MOST_FEATURES = 4096;

  /** For each row beside its design: the vectors of {@link WorkingRows}. */
  private static final int WORKING_VECTORS = 7;

  @Override
  public void checkColumns(String features, int columns) throws BadInputException {
    if (columns > MOST_FEATURES) {
      throw new BadInputException(
          "the column '%s' has %d features, and may have at most %d. LinearRegression and LogisticRegression take more"
              .formatted(features, columns, MOST_FEATURES));
    } else if (columns == 0 && !intercept) {
      throw new BadInputException(
          "the column '%s' has vectors of size 0, so there is only an intercept to fit. Set fitIntercept to true"
              .formatted(features));
    }
  }

  @Override
  public Workload workload(InputSize input) {
    // Every two entries of a row are multiplied.
    double entries = (double) input.bytes() / Double.BYTES / (double) Math.max(1, input.rows());
    return Workload.products(input, entries, (double) input.columns() * input.columns());
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    long design = (summary.columns() + 2L) * Double.BYTES;
    rows.joinDenseChunks(design + rows.widenedBytesPerRow() + WORKING_VECTORS * Double.BYTES);
  }

  @Override
  public GlmSolution run(FitContext context) throws BadInputException {
    return new Irls(this, context).run();
  }
}
