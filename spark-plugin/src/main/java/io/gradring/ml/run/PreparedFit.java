package io.gradring.ml.run;

import io.gradring.ml.checkpoint.FitCheckpoints;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.feature.FusedScan;
import io.gradring.ml.param.CommonParams;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowGroups;
import io.gradring.ml.rows.input.RowPacker;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Predictor;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A fit whose parameters are checked, on the driver. It runs alone, or in one run with others.
 *
 * @param <M> what the ranks return
 * @param <T> MLlib's model
 */
public final class PreparedFit<M, T extends Model<T>> {
  private static final Logger LOG = LoggerFactory.getLogger(Fit.class);

  /** The first weights of all fits travel in the run's task. */
  private static final long MAX_SENT_WEIGHTS = 1 << 22;

  private final Fit fit;
  private final FitPlan<M, T> plan;
  private final TaskSpec<M> spec;
  private final InputSpec input;

  public PreparedFit(Fit fit, FitPlan<M, T> plan) {
    this.fit = fit;
    this.plan = plan;
    this.spec = new TaskSpec<>(plan.task(), config(fit, plan));
    this.input = input(fit, plan.task().rowForm());
  }

  /** Divides the fits, by their indices, into those that can share a run. */
  public static List<List<Integer>> runsOf(List<? extends PreparedFit<?, ?>> fits) {
    List<List<Integer>> runs = new ArrayList<>();
    for (int index = 0; index < fits.size(); index++) {
      PreparedFit<?, ?> next = fits.get(index);
      List<Integer> run =
          runs.stream()
              .filter(other -> next.canJoin(fits.get(other.get(0)), other.size()))
              .findFirst()
              .orElseGet(ArrayList::new);
      if (run.isEmpty()) {
        runs.add(run);
      }
      run.add(index);
    }
    return runs;
  }

  public TaskSpec<M> spec() {
    return spec;
  }

  public T runAlone() {
    return model(fit.dataset(), run(new FitEach(List.of(spec))).get(0));
  }

  /** Runs a job on this fit's rows, in the given groups. */
  public <R> R run(RowJob<R> job, RowGroups groups) {
    InputSpec grouped = input.in(groups);
    Dataset<Row> selected = RowPacker.select(plan.toRows().apply(fit.dataset()), grouped);
    BlockInput blocks =
        new BlockInput(
            selected,
            RowPacker.blocks(FusedScan.rows(selected, RowPacker.FIELDS), grouped),
            new FitRows.Measure());
    try {
      return run(new FitRows<>(job, grouped), blocks, job.tasks().size());
    } catch (BadInputException problem) {
      throw fit.refusal(String.valueOf(problem.getMessage()));
    }
  }

  /** Runs a job that has so many fits like this one, with this one's workers. */
  public <R> R run(RankJob<R> job, BlockInput blocks, int fits) throws BadInputException {
    String name = fits == 1 ? fit.name() : fit.name() + ", " + fits + " settings";
    FitTask<M> task = plan.task();
    return fit.launcher.run(
        new Launcher.Work(name, workers(), fits, task::workload, task.stepName()), job, blocks);
  }

  public InputSpec input() {
    return input;
  }

  /** 0 leaves their number to the run. */
  public int workers() {
    return fit.estimator.getNumWorkers();
  }

  <R> R run(RowJob<R> job) {
    return run(job, input.groups());
  }

  /** The model as an estimator's {@code fit} returns it, with a summary on {@code data}. */
  @SuppressWarnings("unchecked") // The result is of this very task, which the estimator planned.
  public T model(Dataset<?> data, FitResult<?> result) {
    result.pace().keepFor(fit.estimator);
    result.warnings().forEach(warning -> LOG.warn("{}: {}", fit.name(), warning));
    return plan.toModel()
        .apply(withDoubleColumns(data), (FitResult<M>) result)
        .setParent((Estimator<T>) fit.estimator);
  }

  private boolean canJoin(PreparedFit<?, ?> other, int sharing) {
    return input.equals(other.input)
        && plan.task().sharesRowsWith(other.plan.task())
        && Objects.equals(spec.config().folder(), other.spec.config().folder())
        && workers() == other.workers()
        && (sharing + 1L) * Math.max(plan.sentWeights(), other.plan.sentWeights())
            <= MAX_SENT_WEIGHTS;
  }

  /** The {@code fit} of MLlib's predictors does this first, and their summaries count on it. */
  private Dataset<?> withDoubleColumns(Dataset<?> data) {
    for (String name : Arrays.asList(input.label(), input.weight())) {
      if (name != null && fit.estimator instanceof Predictor) {
        StructField field = data.schema().apply(name);
        if (!field.dataType().equals(DataTypes.DoubleType)) {
          data =
              data.withColumn(name, functions.col(name).cast("double").as(name, field.metadata()));
        }
      }
    }
    return data;
  }

  private static InputSpec input(Fit fit, RowForm form) {
    CommonParams params = fit.params;
    String validation = params.column(ColumnParam.VALIDATION);
    double megabytes = params.maxBlockSizeInMB();
    if (megabytes > 1024) {
      throw fit.refusal("maxBlockSizeInMB is " + megabytes + ", and may be at most 1024");
    }
    // Where float32 is the default, the task itself says which numbers it rounds.
    boolean rounds =
        fit.estimator instanceof SharedParams solver
            && solver.getPrecision().equals("float32")
            && !solver.getDefault(solver.precision()).contains("float32");
    return new InputSpec(
        params.features(),
        params.column(ColumnParam.LABEL),
        params.column(ColumnParam.WEIGHT),
        form.labels(),
        megabytes > 0 ? (long) Math.ceil(megabytes * (1 << 20)) : InputSpec.USUAL_BLOCK_BYTES,
        form.stack(),
        rounds,
        params.column(ColumnParam.OFFSET),
        form.numbered(),
        validation == null ? RowGroups.ONE : RowGroups.ofValidation(validation));
  }

  private static SolverConfig config(Fit fit, FitPlan<?, ?> plan) {
    int iterations = fit.params.maxIter();
    String folder = fit.estimator.getCheckpointDir();
    if (folder.isEmpty() || fit.params.checkpointInterval() < 0) {
      return new SolverConfig(iterations, fit.params.tol(), null, 0, FitIdentity.NONE);
    } else if (iterations > FitCheckpoints.MAX_ITERATIONS) {
      throw fit.refusal(
          "with checkpoints, maxIter may be at most " + FitCheckpoints.MAX_ITERATIONS);
    }
    Path path = new Path(folder);
    try (FileSystem files =
        FileSystem.newInstance(path.toUri(), fit.settings().hadoopConf(fit.launcher.context))) {
      return new SolverConfig(
          iterations,
          fit.params.tol(),
          // Executors have working folders of their own.
          files.makeQualified(path).toString(),
          fit.params.checkpointInterval(),
          plan.identity().apply(FitIdentity.of(fit.estimator)));
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot keep checkpoints in " + folder, e);
    }
  }
}
