package io.gradring.ml.pipeline;

import io.gradring.ml.feature.FusedTransform;
import io.gradring.ml.feature.PlanBuilder;
import io.gradring.ml.feature.RawTable;
import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.feature.column.FeaturePlan;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowGroups;
import io.gradring.ml.run.Launcher;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.RefusedFitException;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import io.gradring.spark.conf.SparkLinkage;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Fits a pipeline's stages. Each stretch that the ranks know is one run, with the estimator that
 * follows it. Any other stage has its own {@code fit}, as has a stretch that the ranks refuse.
 */
public final class PipelineFit {
  /** A pipeline with a class of its own for its models. */
  public interface Assembling {
    PipelineModel modelOf(List<Transformer> stages);
  }

  private static final Logger LOG = LoggerFactory.getLogger(PipelineFit.class);

  /** The passes cost about so many of a solver's operations for each raw value. */
  private static final double OPERATIONS = 4;

  private final List<Transformer> models = new ArrayList<>();
  private Dataset<?> rows;

  /** How many of the models {@link #rows} has passed. */
  private int applied;

  private PipelineFit(Dataset<?> data) {
    rows = data;
  }

  /** Returns each stage's model, or the stage itself if it is a transformer. */
  public static List<Transformer> fit(List<PipelineStage> stages, Dataset<?> data) {
    return SparkLinkage.call("fit a pipeline", () -> new PipelineFit(data).fitAll(stages));
  }

  /** An empty table with the columns that the planned stages leave. */
  public static Dataset<Row> after(PlanBuilder builder, SparkSession spark) {
    return spark.createDataFrame(List.<Row>of(), builder.schema());
  }

  /**
   * Empty if the estimator needs a run of its own. Checkpoints are of rows with the same bits, and
   * the stages' sums round differently on another number of workers. Trees need each row's place in
   * the input, and the metadata that the fitted stages give their columns.
   */
  public static Optional<Encoding> encodingFor(
      PreparedFit<?, ?> fit, InputSpec input, PlanBuilder builder) {
    return fit.spec().config().folder() != null
            || input.numbered()
            || (input.stack() > 1 && builder.plan().filters())
        ? Optional.empty()
        : builder.encoding(input);
  }

  private List<Transformer> fitAll(List<PipelineStage> stages) {
    int end = stages.size();
    while (end > 0 && !(stages.get(end - 1) instanceof Estimator)) {
      end--;
    }
    while (models.size() < end) {
      fitSome(stages.subList(models.size(), end));
    }
    stages.subList(end, stages.size()).forEach(this::fitAlone);
    return models;
  }

  /** Fits at least the first stage. */
  private void fitSome(List<PipelineStage> stages) {
    RawTable table = new RawTable(current().schema());
    PlanBuilder builder = new PlanBuilder(table);
    int planned = builder.addAll(stages);
    try {
      if (planned == 0) {
        fitAlone(stages.get(0));
      } else if (builder.plan().learns()) {
        run(table, builder, planned < stages.size() ? stages.get(planned) : null);
      } else {
        models.addAll(builder.models(new Fitted[0], rows.sparkSession()));
      }
    } catch (BadInputException refused) {
      LOG.warn(
          "MLlib fits {} stages of a pipeline, since Gradring cannot: {}",
          planned,
          refused.getMessage());
      stages.subList(0, planned).forEach(this::fitAlone);
    }
  }

  private void run(RawTable table, PlanBuilder builder, @Nullable PipelineStage next)
      throws BadInputException {
    Optional<PreparedFit<?, ?>> fit = prepare(next, builder);
    Optional<Encoding> encoding = fit.flatMap(each -> encodingFor(each, each.input(), builder));
    if (encoding.isPresent()) {
      fitWithEstimator(table, builder, fit.orElseThrow(), encoding.get());
    } else {
      fitFeatures(table, builder);
    }
  }

  private void fitFeatures(RawTable table, PlanBuilder builder) throws BadInputException {
    FeaturePlan plan = builder.plan();
    RawLayout layout = table.layout(plan.slotsRead(Set.of()), RowGroups.ONE);
    PipelineJob.Result result =
        Launcher.onHost(rows.sparkSession(), "fit a pipeline")
            .run(
                Launcher.Work.ofPasses("Pipeline", OPERATIONS),
                new PipelineJob(layout, plan, null),
                RawInput.of(table.select(rows, layout), layout, 0));
    models.addAll(builder.models(result.fitted(), rows.sparkSession()));
  }

  private void fitWithEstimator(
      RawTable table, PlanBuilder builder, PreparedFit<?, ?> fit, Encoding encoding)
      throws BadInputException {
    FeaturePlan plan = builder.plan();
    RawLayout layout = table.layout(plan.slotsRead(encoding.outputs()), RowGroups.ONE);
    PipelineJob.Result result =
        fit.run(
            new PipelineJob(layout, plan, new Training(encoding, fit.input(), fit.spec())),
            RawInput.of(table.select(rows, layout), layout, fit.input().stack()),
            1);
    models.addAll(builder.models(result.fitted(), rows.sparkSession()));
    models.add(fit.model(current(), result.models().get(0)));
  }

  private Optional<PreparedFit<?, ?>> prepare(@Nullable PipelineStage stage, PlanBuilder builder) {
    try {
      return stage instanceof Trainable<?> estimator
          ? Optional.of(SharedFits.prepare(estimator, after(builder, rows.sparkSession())))
          : Optional.empty();
    } catch (RefusedFitException refused) {
      // Its own fit says so again.
      return Optional.empty();
    }
  }

  private void fitAlone(PipelineStage stage) {
    if (stage instanceof Estimator<?> estimator) {
      models.add(estimator.fit(current()));
    } else if (stage instanceof Transformer transformer) {
      models.add(transformer);
    } else {
      throw new IllegalArgumentException(
          "Cannot fit a pipeline: " + stage + " is neither an estimator nor a transformer");
    }
  }

  /** The rows after all models so far. */
  private Dataset<?> current() {
    if (applied < models.size()) {
      rows = FusedTransform.of(models.subList(applied, models.size()), rows);
      applied = models.size();
    }
    return rows;
  }
}
