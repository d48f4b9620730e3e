package io.gradring.ml.tuning;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.fit.FitResult;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.run.LoadedRows;
import io.gradring.ml.run.RowJob;
import io.gradring.ml.run.TaskSpec;
import io.gradring.ml.score.Scorer;
import io.gradring.ml.solution.LinearSolution;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The ranks' side of a search: for each fold, they fit every setting to the other rows, and score
 * it.
 *
 * @param scorings one for each task
 * @param folds the first so many groups of rows validate in turn
 * @param refits whether the best setting is then fitted to all rows
 */
record SearchJob(
    List<TaskSpec<?>> tasks,
    List<Scoring> scorings,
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

  @Override
  public int returnedModels() {
    return (keepsModels ? folds * tasks.size() : 0) + (refits ? 1 : 0);
  }

  @Override
  public Result run(LoadedRows rows) throws BadInputException, IOException {
    InternalCommunicator communicator = rows.communicator();
    checkFolds(rows);
    rows.expectFits(folds * tasks.size() + (refits ? 1 : 0));
    Result result =
        new Result(new double[folds][tasks.size()], new ArrayList<>(), new ArrayList<>());
    for (int fold = 0; fold < folds; fold++) {
      double[] metrics = result.metrics[fold];
      Scorer scorer = new Scorer(communicator, rows.of(fold), rows.whole().summary().columns());
      rows.fit(
          tasks,
          rows.without(fold),
          (index, fitted) -> {
            Scoring scoring = scorings.get(index);
            metrics[index] =
                scorer.score(
                    ((LinearSolution) fitted.model()).linear(), scoring.rule(), scoring.metric());
            if (keepsModels && communicator.rank() == 0) {
              result.kept.add(fitted);
            }
          });
    }
    if (refits) {
      // Processors of different kinds may round a metric differently.
      int[] best = {Tuned.best(result.metrics, largerIsBetter)};
      communicator.broadcast(best, 0);
      rows.fit(
          List.of(tasks.get(best[0])),
          rows.whole(),
          (index, fitted) -> result.refitted.add(fitted));
    }
    return result;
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
