package io.gradring.ml.family.glm;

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

/**
 * Generalized linear regression.
 *
 * @param label the column's name, for errors
 */
public record GlmTask(GlmKind kind, double regParam, boolean intercept, String label)
    implements FitTask<GlmSolution> {
  /** MLlib's limit too. Every rank keeps a matrix of so many rows and columns. */
  private static final int MAX_FEATURES = 4096;

  /** The numbers that {@link WorkingRows} keeps for each row, beside its design. */
  private static final int WORKING_VECTORS = 7;

  @Override
  public void checkColumns(String features, int columns) throws BadInputException {
    if (columns > MAX_FEATURES) {
      throw new BadInputException(
          "the column '%s' has %d features, and may have at most %d. LinearRegression and LogisticRegression take more"
              .formatted(features, columns, MAX_FEATURES));
    } else if (columns == 0 && !intercept) {
      throw new BadInputException(
          "the column '%s' has vectors of size 0, so there is only an intercept to fit. Set fitIntercept to true"
              .formatted(features));
    }
  }

  @Override
  public RowForm rowForm() {
    return RowForm.of(Labels.REAL);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns);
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
