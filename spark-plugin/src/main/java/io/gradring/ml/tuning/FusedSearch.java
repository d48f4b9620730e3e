package io.gradring.ml.tuning;

import io.gradring.ml.feature.FusedTransform;
import io.gradring.ml.feature.PlanBuilder;
import io.gradring.ml.feature.RawTable;
import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.pipeline.PipelineFit;
import io.gradring.ml.pipeline.RawInput;
import io.gradring.ml.pipeline.Training;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowGroups;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.score.Metric;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Searches a pipeline in one run, which reads the raw columns once for all folds and settings. */
final class FusedSearch {
  private static final Logger LOG = LoggerFactory.getLogger(GridSearch.class);

  private record Setting(PlanBuilder features, PreparedFit<?, ?> fit, Training refit) {}

  private final List<Pipeline> pipelines;
  private final Evaluator evaluator;
  private final Folds folds;
  private final Dataset<?> rows;
  private final RawTable table;
  private final List<Setting> settings;
  private final List<FusedSearchJob.Variant> variants = new ArrayList<>();
  private final Set<Integer> slotsRead = new HashSet<>();

  private FusedSearch(List<Pipeline> pipelines, Evaluator evaluator, Folds folds) {
    this.pipelines = pipelines;
    this.evaluator = evaluator;
    this.folds = folds;
    this.rows = folds.rows();
    this.table = new RawTable(rows.schema());
    this.settings = Arrays.asList(new Setting[pipelines.size()]);
  }

  /**
   * Empty if the ranks cannot take every stage.
   *
   * @param alike the indices of the pipelines that have the same earlier stages
   */
  static Optional<FusedSearch> of(
      List<Pipeline> pipelines, Collection<List<Integer>> alike, Evaluator evaluator, Folds folds) {
    FusedSearch search = new FusedSearch(pipelines, evaluator, folds);
    return alike.stream().allMatch(search::plan)
            && search.settings.stream().map(each -> each.fit.workers()).distinct().count() == 1
        ? Optional.of(search)
        : Optional.empty();
  }

  /** Empty if the ranks refuse the rows. With no {@code data}, it does not fit the best setting. */
  Optional<SearchResult> run(boolean keepsModels, @Nullable Dataset<?> data) {
    RawLayout layout = table.layout(slotsRead, folds.groups(null));
    FusedSearchJob job =
        new FusedSearchJob(
            layout,
            variants,
            folds.count(),
            evaluator.isLargerBetter(),
            keepsModels,
            data == null ? List.of() : settings.stream().map(Setting::refit).toList());
    try {
      FusedSearchJob.Result found =
          settings
              .get(0)
              .fit
              .run(job, RawInput.of(table.select(rows, layout), layout, 0), settings.size());
      SearchResult tuned = SearchResult.empty(folds.count(), settings.size(), keepsModels);
      Arrays.setAll(tuned.metrics(), fold -> found.metrics()[fold]);
      for (int at = 0; at < found.kept().size(); at++) {
        int fold = at / settings.size();
        FusedSearchJob.FittedPipeline kept = found.kept().get(at);
        tuned.subModels()[fold][kept.setting()] = model(kept, folds.split(fold).training());
      }
      return Optional.of(data == null ? tuned : tuned.with(model(found.refitted().get(0), data)));
    } catch (BadInputException refused) {
      LOG.warn("Each fold has a run of its own, since one run cannot: {}", refused.getMessage());
      return Optional.empty();
    }
  }

  private boolean plan(List<Integer> group) {
    Pipeline first = pipelines.get(group.get(0));
    List<PipelineStage> earlier =
        List.of(first.getStages()).subList(0, PipelineSearch.lastStage(first));
    PlanBuilder features = new PlanBuilder(table);
    if (features.addAll(earlier) < earlier.size()) {
      return false;
    }
    Dataset<Row> encoded = PipelineFit.after(features, rows.sparkSession());
    List<PreparedFit<?, ?>> fits = new ArrayList<>();
    List<SearchJob.Candidate<?>> candidates = new ArrayList<>();
    for (int index : group) {
      var last = (Scorable<?, ?>) PipelineSearch.lastEstimator(pipelines.get(index)).orElseThrow();
      candidates.add(GridSearch.prepare(last, evaluator, encoded, fits::add));
    }
    for (List<Integer> run : PreparedFit.runsOf(fits)) {
      PreparedFit<?, ?> leader = fits.get(run.get(0));
      InputSpec input =
          leader.input().in(RowGroups.ofColumn(2, "fold", Metric.weightOf(evaluator)));
      Encoding encoding = PipelineFit.encodingFor(leader, input, features).orElse(null);
      if (encoding == null) {
        return false;
      }
      slotsRead.addAll(encoding.plan().slotsRead(encoding.outputs()));
      variants.add(
          new FusedSearchJob.Variant(
              encoding,
              input,
              run.stream().map(group::get).toList(),
              run.stream().<SearchJob.Candidate<?>>map(candidates::get).toList()));
      for (int member : run) {
        PreparedFit<?, ?> fit = fits.get(member);
        settings.set(
            group.get(member),
            new Setting(features, fit, new Training(encoding, fit.input(), fit.spec())));
      }
    }
    return true;
  }

  private PipelineModel model(FusedSearchJob.FittedPipeline fitted, Dataset<?> training)
      throws BadInputException {
    Setting setting = settings.get(fitted.setting());
    List<Transformer> earlier = setting.features.models(fitted.features(), rows.sparkSession());
    return PipelineSearch.assemble(
        pipelines.get(fitted.setting()),
        earlier,
        setting.fit.model(FusedTransform.of(earlier, training), fitted.estimator()));
  }
}
