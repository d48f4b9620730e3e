package io.gradring.ml.pipeline;

import io.gradring.ml.feature.column.FeaturePlan;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.feature.column.RawRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.RankJob;
import io.gradring.ml.run.RankRun;
import io.gradring.ml.run.task.FitResult;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The ranks' side of a pipeline: they fit its feature stages, and then any estimator. */
record PipelineJob(RawLayout layout, FeaturePlan plan, @Nullable Training training)
    implements RankJob<PipelineJob.Result> {
  /** {@code models} has the estimator's, if there is one. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Result(Fitted[] fitted, List<FitResult<?>> models) {}

  @Override
  public Result run(RankRun rank, Iterator<Object[]> batches)
      throws BadInputException, IOException {
    try (RawRows rows = new RawRows(layout)) {
      rows.load(rank.communicator(), batches);
      Fitted[] fitted = plan.fit(rank.communicator(), rows, any -> true);
      return new Result(
          fitted, training == null ? new ArrayList<>() : training.run(rank, rows, fitted));
    }
  }
}
