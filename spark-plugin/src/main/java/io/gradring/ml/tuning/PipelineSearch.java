package io.gradring.ml.tuning;

import io.gradring.ml.feature.FusedTransform;
import io.gradring.ml.pipeline.PipelineFit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.feature.IndexToString;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamPair;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/**
 * Searches a pipeline that ends in one of Gradring's estimators. If the ranks know all earlier
 * stages, that is one run. Otherwise each fold has a run of its own, and its earlier stages are
 * fitted once for all settings that leave them alike.
 */
final class PipelineSearch {
  private final List<Pipeline> settings;
  private final ParamMap[] grid;
  private final Evaluator evaluator;
  private final boolean keepsModels;

  /** Each setting is a pipeline that has a {@link #lastEstimator}. */
  PipelineSearch(
      List<Estimator<?>> settings, ParamMap[] grid, Evaluator evaluator, boolean keepsModels) {
    this.settings = settings.stream().map(Pipeline.class::cast).toList();
    this.grid = grid;
    this.evaluator = evaluator;
    this.keepsModels = keepsModels;
  }

  /** Empty if a stage follows that might change what the evaluator reads. */
  static Optional<Estimator<?>> lastEstimator(Pipeline pipeline) {
    int last = lastStage(pipeline);
    return last >= 0 && pipeline.getStages()[last] instanceof Estimator<?> estimator
        ? Optional.of(estimator)
        : Optional.empty();
  }

  SearchResult run(Folds folds, @Nullable Dataset<?> data) {
    Map<List<?>, List<Integer>> alike =
        IntStream.range(0, settings.size())
            .boxed()
            .collect(
                Collectors.groupingBy(
                    this::earlierStages, LinkedHashMap::new, Collectors.toList()));
    Optional<SearchResult> inOneRun =
        FusedSearch.of(settings, alike.values(), evaluator, folds)
            .flatMap(search -> search.run(keepsModels, data));
    if (inOneRun.isPresent()) {
      return inOneRun.get();
    }
    SearchResult tuned = SearchResult.empty(folds.count(), settings.size(), keepsModels);
    for (int fold = 0; fold < folds.count(); fold++) {
      Folds.Split split = folds.split(fold);
      // Each earlier estimator reads them once more.
      split.training().cache();
      try {
        for (List<Integer> group : alike.values()) {
          search(group, split, fold, tuned);
        }
      } finally {
        split.training().unpersist();
      }
    }
    return data == null
        ? tuned
        : tuned.with(settings.get(tuned.best(evaluator.isLargerBetter())).fit(data));
  }

  private void search(List<Integer> group, Folds.Split split, int fold, SearchResult tuned) {
    Pipeline first = settings.get(group.get(0));
    List<Transformer> earlier =
        PipelineFit.fit(List.of(first.getStages()).subList(0, lastStage(first)), split.training());
    List<Estimator<?>> last =
        group.stream()
            .<Estimator<?>>map(index -> lastEstimator(settings.get(index)).orElseThrow())
            .toList();
    SearchResult found =
        new GridSearch(last, evaluator, keepsModels)
            .run(
                Folds.of(
                    FusedTransform.of(earlier, split.training()),
                    FusedTransform.of(earlier, split.validation())),
                null);
    for (int i = 0; i < group.size(); i++) {
      int setting = group.get(i);
      tuned.metrics()[fold][setting] = found.metrics()[0][i];
      if (keepsModels) {
        tuned.subModels()[fold][setting] =
            assemble(settings.get(setting), earlier, found.subModels()[0][i]);
      }
    }
  }

  static PipelineModel assemble(Pipeline pipeline, List<Transformer> earlier, Model<?> model) {
    List<Transformer> stages = new ArrayList<>(earlier);
    stages.add(model);
    Arrays.stream(pipeline.getStages())
        .skip(stages.size())
        .forEach(stage -> stages.add((Transformer) stage));
    return pipeline instanceof PipelineFit.Assembling own
        ? own.modelOf(stages)
        : new PipelineModel(pipeline.uid(), stages.toArray(Transformer[]::new)).setParent(pipeline);
  }

  /** Equal for settings whose earlier stages are the same, with the same values from the grid. */
  private List<?> earlierStages(int setting) {
    Pipeline pipeline = settings.get(setting);
    int last = lastStage(pipeline);
    Set<String> later = Set.of(pipeline.uid(), pipeline.getStages()[last].uid());
    Map<Param<?>, Object> values = new HashMap<>();
    for (ParamPair<?> pair : grid[setting].toList()) {
      if (!later.contains(pair.param().parent())) {
        // A grid's points share their arrays, so these compare well enough by identity.
        values.put(pair.param(), pair.value());
      }
    }
    return List.of(
        Arrays.stream(pipeline.getStages()).limit(last).map(PipelineStage::uid).toList(), values);
  }

  /** The index of the last stage before any {@code IndexToString}, which only adds text. */
  static int lastStage(Pipeline pipeline) {
    PipelineStage[] stages = pipeline.getStages();
    int last = stages.length - 1;
    while (last >= 0 && stages[last] instanceof IndexToString) {
      last--;
    }
    return last;
  }
}
