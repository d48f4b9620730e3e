package io.gradring.ml.tuning;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.LoadedRows;
import io.gradring.ml.run.LoadedRows.Request;
import io.gradring.ml.run.RowJob;
import io.gradring.ml.run.TaskSpec;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.score.Scoring;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The ranks' side of a search: for each fold, they fit every setting to the other rows, and score
 * it.
 *
 * @param folds the first so many groups of rows validate in turn
 * @param refits whether the best setting is then fitted to all rows
 */
record SearchJob(
    List<Candidate<?>> candidates,
    int folds,
    boolean largerIsBetter,
    boolean keepsModels,
    boolean refits)
    implements RowJob<SearchJob.Result> {
  /**
   * @param metrics by fold and task
   * @param kept by fold and task, if they are kept
   */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Result(double[][] metrics, List<FitResult<?>> kept, List<FitResult<?>> refitted) {}

  /** One setting of the grid. */
  record Candidate<M>(TaskSpec<M> spec, Scoring<M> scoring) implements Serializable {}

  @Override
  public List<TaskSpec<?>> tasks() {
    return candidates.stream().<TaskSpec<?>>map(Candidate::spec).toList();
  }

  @Override
  public int returnedModels() {
    return (keepsModels ? folds * candidates.size() : 0) + (refits ? 1 : 0);
  }

  @Override
  public Result run(LoadedRows rows) throws BadInputException, IOException {
    checkFolds(rows);
    rows.expectFits(folds * candidates.size() + (refits ? 1 : 0));
    Result result =
        new Result(new double[folds][candidates.size()], new ArrayList<>(), new ArrayList<>());
    for (int fold = 0; fold < folds; fold++) {
      List<Request<?>> requests = new ArrayList<>();
      for (Candidate<?> candidate : candidates) {
        requests.add(fitAndScore(candidate, rows, fold, requests.size(), result));
      }
      rows.fit(requests, rows.without(fold));
    }
    if (refits) {
      int best = agreeOnBest(rows.communicator(), result.metrics, largerIsBetter);
      rows.fit(List.of(new Request<>(tasks().get(best), result.refitted::add)), rows.whole());
    }
    return result;
  }

  /** Rank 0's best setting. Processors of different kinds may round a metric differently. */
  static int agreeOnBest(Communicator communicator, double[][] metrics, boolean largerIsBetter) {
    int[] best = {SearchResult.best(metrics, largerIsBetter)};
    communicator.broadcast(best, 0);
    return best[0];
  }

  private <M> Request<M> fitAndScore(
      Candidate<M> candidate, LoadedRows rows, int fold, int index, Result result) {
    int features = rows.whole().summary().columns();
    return new Request<>(
        candidate.spec,
        fitted -> {
          result.metrics[fold][index] =
              candidate.scoring.score(rows.communicator(), rows.of(fold), features, fitted.model());
          if (keepsModels && rows.communicator().rank() == 0) {
            result.kept.add(fitted);
          }
        });
  }

  private void checkFolds(LoadedRows rows) throws BadInputException {
    long[] counts = IntStream.range(0, folds).mapToLong(fold -> rows.of(fold).count()).toArray();
    rows.communicator().allReduce(counts, Op.SUM);
    for (int fold = 0; fold < folds; fold++) {
      if (counts[fold] == 0) {
        throw new BadInputException("fold " + fold + " has no rows to validate on");
      }
    }
  }
}
