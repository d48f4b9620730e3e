package io.gradring.ml.tuning;

import io.gradring.Communicator;
import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.feature.column.RawRows;
import io.gradring.ml.pipeline.Training;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.run.RankJob;
import io.gradring.ml.run.RankRun;
import io.gradring.ml.run.task.FitResult;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/**
 * The ranks' side of a pipeline's search. For each fold and variant they fit the feature stages to
 * the other folds' raw rows, encode all rows, and run a {@link SearchJob} on those.
 *
 * @param refits by setting; empty if the best is not fitted to all rows
 */
record FusedSearchJob(
    RawLayout layout,
    List<Variant> variants,
    int folds,
    boolean largerIsBetter,
    boolean keepsModels,
    List<Training> refits)
    implements RankJob<FusedSearchJob.Result> {
  /** Settings that have the same feature stages, and want their rows in the same form. */
  record Variant(
      Encoding encoding,
      InputSpec input,
      List<Integer> settings,
      List<SearchJob.Candidate<?>> candidates)
      implements Serializable {}

  /** What the stages of one setting's pipeline have learnt. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record FittedPipeline(int setting, Fitted[] features, FitResult<?> estimator) {}

  /**
   * @param metrics by fold and setting
   * @param kept fold after fold, if they are kept
   */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Result(double[][] metrics, List<FittedPipeline> kept, List<FittedPipeline> refitted) {}

  @Override
  public Result run(RankRun rank, Iterator<Object[]> batches)
      throws BadInputException, IOException {
    Communicator communicator = rank.communicator();
    int settings = variants.stream().mapToInt(variant -> variant.settings.size()).sum();
    rank.expectFits(folds * settings + (refits.isEmpty() ? 0 : 1));
    Result result = new Result(new double[folds][settings], new ArrayList<>(), new ArrayList<>());
    try (RawRows rows = new RawRows(layout)) {
      rows.load(communicator, batches);
      for (int fold = 0; fold < folds; fold++) {
        for (Variant variant : variants) {
          search(rank, rows, variant, fold, result);
        }
      }
      if (!refits.isEmpty()) {
        int best = SearchJob.agreeOnBest(communicator, result.metrics, largerIsBetter);
        Training training = refits.get(best);
        Fitted[] features = training.encoding().plan().fit(communicator, rows, any -> true);
        result.refitted.add(
            new FittedPipeline(best, features, training.run(rank, rows, features).get(0)));
      }
    }
    return result;
  }

  private void search(RankRun rank, RawRows rows, Variant variant, int fold, Result result)
      throws BadInputException, IOException {
    Encoding encoding = variant.encoding;
    Fitted[] features = encoding.plan().fit(rank.communicator(), rows, group -> group != fold);
    SearchJob.Result found =
        rank.fit(
            new SearchJob(variant.candidates, 1, largerIsBetter, keepsModels, false),
            variant.input,
            encoding.classes().count(features),
            encoding.blocks(rows, features, variant.input, group -> group == fold ? 0 : 1, false));
    for (int i = 0; i < variant.settings.size(); i++) {
      result.metrics[fold][variant.settings.get(i)] = found.metrics()[0][i];
      if (!found.kept().isEmpty()) {
        result.kept.add(new FittedPipeline(variant.settings.get(i), features, found.kept().get(i)));
      }
    }
  }
}
