package io.gradring.python;

import io.gradring.ml.pipeline.CurveEvaluation;
import io.gradring.ml.pipeline.PipelineFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.tuning.Folds;
import io.gradring.ml.tuning.GridSearch;
import io.gradring.python.driver.PythonService;
import io.gradring.python.driver.RankResults;
import io.gradring.python.rows.DataFrameInput;
import io.gradring.spark.Gradring;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.driver.JarDistribution;
import io.gradring.spark.driver.Run;
import io.gradring.spark.driver.RunEventDispatcher;
import io.gradring.spark.driver.RunObserver;
import io.gradring.spark.input.RunInput;
import io.gradring.spark.slots.WorkerRange;
import io.gradring.spark.ui.RunDescription;
import io.gradring.spark.ui.RunMonitor;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * Runs a fit, Python workers or the doctor on a thread of its own. Python can neither interrupt a
 * call into the JVM nor draw progress during one, so it polls this instead.
 */
public final class BackgroundCall {
  private final SparkSession session;
  private final FutureTask<Object> task;
  private final Thread thread;
  private final PrintedLines output = new PrintedLines();
  private final PrintedLines errorOutput = new PrintedLines();
  private volatile long run;

  private BackgroundCall(SparkSession session, Callable<Object> work) {
    this.session = session;
    this.task = new FutureTask<>(() -> watched(work));
    this.thread = new Thread(task, "gradring-python");
    thread.setDaemon(true);
  }

  public static BackgroundCall fit(Estimator<?> estimator, Dataset<?> data) {
    return new BackgroundCall(data.sparkSession(), () -> estimator.fit(data));
  }

  /** The result is the list of models, or empty if the settings must be fitted one by one. */
  public static <T extends Model<T>> BackgroundCall fitAll(
      List<Estimator<T>> settings, Dataset<?> data) {
    return new BackgroundCall(data.sparkSession(), () -> SharedFits.tryTogether(settings, data));
  }

  /** The result is the list of the stages' models. */
  public static BackgroundCall fitStages(List<PipelineStage> stages, Dataset<?> data) {
    return new BackgroundCall(data.sparkSession(), () -> PipelineFit.fit(stages, data));
  }

  public static BackgroundCall evaluate(BinaryClassificationEvaluator evaluator, Dataset<?> data) {
    return new BackgroundCall(
        data.sparkSession(),
        () -> CurveEvaluation.attempt(evaluator, data).orElseGet(() -> evaluator.evaluate(data)));
  }

  public static io.gradring.ml.Pipeline pipeline(List<PipelineStage> stages) {
    return new io.gradring.ml.Pipeline().setStages(stages.toArray(PipelineStage[]::new));
  }

  /** One point of a grid, from each stage's part of it. */
  public static ParamMap merged(List<ParamMap> parts) {
    return parts.stream().reduce(ParamMap.empty(), ParamMap::$plus$plus);
  }

  /** See {@link GridSearch#attempt}. */
  public static BackgroundCall tune(
      SparkSession session,
      Estimator<?> estimator,
      List<ParamMap> grid,
      Evaluator evaluator,
      Folds folds,
      boolean keepsModels,
      @Nullable Dataset<?> data) {
    var tuner = new CrossValidator().setEstimator(estimator).setEvaluator(evaluator);
    tuner.setEstimatorParamMaps(grid.toArray(ParamMap[]::new));
    return new BackgroundCall(session, () -> GridSearch.attempt(tuner, folds, keepsModels, data));
  }

  /**
   * The call's result is the {@link RankResults}, which the caller must close.
   *
   * @param data null for no input
   * @param split see {@link DataFrameInput#of}
   * @param supervisor see {@link PythonWorker}
   * @param least 0 for the default workers
   */
  public static BackgroundCall python(
      SparkSession session,
      @Nullable Dataset<?> data,
      boolean split,
      JavaRDD<?> supervisor,
      int least,
      int most,
      String name,
      Map<String, String> overrides) {
    SparkContext context = session.sparkContext();
    Settings settings = Settings.of(context.getConf(), session, overrides);
    WorkerRange workers = least == 0 && most == 0 ? null : new WorkerRange(least, most);
    PythonWorker worker = new PythonWorker(supervisor.rdd(), settings);
    JarDistribution.ship(context);
    return new BackgroundCall(
        session,
        () -> {
          RankResults results = new RankResults(context.getConf());
          try {
            return SparkLinkage.call(
                "run workers",
                () -> {
                  RunInput<byte[]> input =
                      data == null ? RunInput.none(context) : DataFrameInput.of(data, split);
                  new Run<>(context, settings, worker, name, input)
                      .serving(() -> new PythonService(results.cleared()))
                      .execute(workers);
                  return results;
                });
          } catch (RuntimeException | Error e) {
            results.close();
            throw e;
          }
        });
  }

  /** Whether a run with these settings must keep NCCL and Gloo within one host. */
  public static boolean refusesPlaintext(SparkSession session, Map<String, String> overrides) {
    return Settings.of(session.sparkContext().getConf(), session, overrides)
        .refusalOfPlaintext()
        .isPresent();
  }

  public static BackgroundCall doctor(SparkSession session, int workers) {
    return new BackgroundCall(session, () -> Gradring.doctor(session, workers));
  }

  public void start() {
    thread.start();
  }

  /** Returns whether the work has ended. */
  public boolean join(long millis) throws InterruptedException {
    thread.join(millis);
    return !thread.isAlive();
  }

  public void cancel() {
    task.cancel(true);
  }

  /** The run's progress; empty before it starts. */
  public String html() {
    return RunMonitor.of(session.sparkContext()).html(run);
  }

  /** What the ranks have written to their standard output since the last call. */
  public String takeOutput() {
    return output.take();
  }

  public String takeErrorOutput() {
    return errorOutput.take();
  }

  /** Throws what the work threw. Call it once that has ended. */
  public Object result() throws Throwable {
    try {
      return task.get();
    } catch (ExecutionException e) {
      throw e.getCause();
    }
  }

  private Object watched(Callable<Object> work) throws Exception {
    RunObserver observer =
        new RunObserver() {
          @Override
          public void onStart(RunDescription started) {
            if (Thread.currentThread() == thread) {
              run = started.id();
            }
          }

          @Override
          public void onPrinted(RunDescription from, int rank, boolean isError, String text) {
            if (from.id() == run) {
              (isError ? errorOutput : output).add(rank, text);
            }
          }
        };
    RunEventDispatcher.addObserver(observer);
    try {
      return work.call();
    } finally {
      RunEventDispatcher.removeObserver(observer);
    }
  }
}
