package io.gradring.ml.tuning;

import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.RefusedFitException;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.score.Metric;
import io.gradring.ml.score.Scoring;
import io.gradring.spark.conf.SparkLinkage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.ValidatorParams;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Searches the settings of Gradring's estimators, in one run for all that can share their rows. */
public final class GridSearch {
  private static final Logger LOG = LoggerFactory.getLogger(GridSearch.class);

  private final List<Estimator<?>> settings;
  private final Evaluator evaluator;
  private final boolean keepsModels;

  GridSearch(List<Estimator<?>> settings, Evaluator evaluator, boolean keepsModels) {
    this.settings = settings;
    this.evaluator = evaluator;
    this.keepsModels = keepsModels;
  }

  /**
   * Empty if the tuner must take MLlib's way.
   *
   * @param data the rows that the best setting is fitted to; null to fit none
   */
  public static Optional<SearchResult> attempt(
      ValidatorParams tuner, Folds folds, boolean keepsModels, @Nullable Dataset<?> data) {
    Estimator<?> estimator = tuner.getEstimator();
    ParamMap[] grid = tuner.getEstimatorParamMaps();
    Evaluator evaluator = tuner.getEvaluator();
    List<Estimator<?>> settings = Arrays.stream(grid).<Estimator<?>>map(estimator::copy).toList();
    boolean staged = estimator instanceof Pipeline;
    List<Optional<Estimator<?>>> last =
        settings.stream()
            .map(
                setting ->
                    staged
                        ? PipelineSearch.lastEstimator((Pipeline) setting)
                        : Optional.<Estimator<?>>of(setting))
            .toList();
    if (grid.length == 0
        || !last.stream()
            .allMatch(stage -> stage.isPresent() && canScore(stage.get(), evaluator))) {
      LOG.info(
          "{} is tuned one fit at a time, since the workers cannot score it with {}",
          estimator.uid(),
          evaluator.uid());
      return Optional.empty();
    }
    try {
      return Optional.of(
          SparkLinkage.call(
              "tune " + estimator.uid(),
              () ->
                  staged
                      ? new PipelineSearch(settings, grid, evaluator, keepsModels).run(folds, data)
                      : new GridSearch(settings, evaluator, keepsModels).run(folds, data)));
    } catch (RefusedFitException refused) {
      // The heaps may have room for one fit at a time. Otherwise the fit at fault says why.
      LOG.warn(
          "{} is tuned one fit at a time, since a shared run cannot: {}",
          estimator.uid(),
          refused.reason());
      return Optional.empty();
    }
  }

  public static boolean canScore(Estimator<?> setting, Evaluator evaluator) {
    return setting instanceof Scorable<?, ?> scorable
        && scorable.takesFolds()
        && Metric.of(evaluator, setting).isPresent();
  }

  SearchResult run(Folds folds, @Nullable Dataset<?> data) {
    Dataset<?> rows = folds.rows();
    List<PreparedFit<?, ?>> fits = new ArrayList<>();
    List<SearchJob.Candidate<?>> candidates = new ArrayList<>();
    settings.forEach(
        setting -> candidates.add(prepare((Scorable<?, ?>) setting, evaluator, rows, fits::add)));
    List<List<Integer>> runs = PreparedFit.runsOf(fits);
    SearchResult tuned = SearchResult.empty(folds.count(), settings.size(), keepsModels);
    List<FitResult<?>> refitted = List.of();
    for (List<Integer> run : runs) {
      SearchJob job =
          new SearchJob(
              run.stream().<SearchJob.Candidate<?>>map(candidates::get).toList(),
              folds.count(),
              evaluator.isLargerBetter(),
              keepsModels,
              data != null && runs.size() == 1);
      SearchJob.Result result =
          fits.get(run.get(0)).run(job, folds.groups(Metric.weightOf(evaluator)));
      refitted = result.refitted();
      for (int fold = 0; fold < folds.count(); fold++) {
        Dataset<?> training = keepsModels ? folds.split(fold).training() : null;
        for (int i = 0; i < run.size(); i++) {
          int setting = run.get(i);
          tuned.metrics()[fold][setting] = result.metrics()[fold][i];
          if (training != null) {
            tuned.subModels()[fold][setting] =
                fits.get(setting).model(training, result.kept().get(fold * run.size() + i));
          }
        }
      }
    }
    if (data == null) {
      return tuned;
    }
    int best = tuned.best(evaluator.isLargerBetter());
    return tuned.with(
        refitted.isEmpty()
            ? settings.get(best).fit(data)
            : fits.get(best).model(data, refitted.get(0)));
  }

  static <M, T extends Model<T>> SearchJob.Candidate<M> prepare(
      Scorable<M, T> setting,
      Evaluator evaluator,
      Dataset<?> rows,
      Consumer<PreparedFit<?, ?>> onPrepared) {
    Fit fit = new Fit(setting, rows);
    PreparedFit<M, T> prepared = new PreparedFit<>(fit, setting.plan(fit));
    onPrepared.accept(prepared);
    return new SearchJob.Candidate<>(
        prepared.spec(),
        new Scoring<>(setting.predictor(), Metric.of(evaluator, setting).orElseThrow()));
  }
}
