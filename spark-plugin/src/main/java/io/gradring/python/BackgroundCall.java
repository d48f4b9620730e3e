package io.gradring.python;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.gradring.Progress;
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
import io.gradring.spark.slots.WorkerRange;
import io.gradring.spark.ui.RunDescription;
import io.gradring.spark.ui.RunMonitor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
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
  /**
   * What has happened since the last poll.
   *
   * @param html the run's progress so far, if it was asked for and the run has started
   */
  record News(
      boolean hasEnded, String output, String errorOutput, String html, List<Progress> progress) {}

  private static final int MAX_WAITING_REPORTS = 10_000;

  /** Python reads NaN as it is. */
  static final ObjectMapper JSON =
      JsonMapper.builder().disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS).build();

  private final SparkSession session;
  private final FutureTask<Object> task;
  private final PrintedLines output = new PrintedLines();
  private final PrintedLines errorOutput = new PrintedLines();
  private final BlockingQueue<Progress> progress = new LinkedBlockingQueue<>(MAX_WAITING_REPORTS);
  private volatile @Nullable Thread thread;
  private volatile long run;

  private BackgroundCall(SparkSession session, Callable<Object> work) {
    this.session = session;
    this.task = new FutureTask<>(() -> watched(work));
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
   * @param frames see {@link DataFrameInput}
   * @param supervisor see {@link PythonWorker}
   * @param least 0 for the default workers
   * @param most 0 for those too, of which the run can then lose all but one if {@code least} is 1
   */
  public static BackgroundCall python(
      SparkSession session,
      List<Dataset<?>> frames,
      boolean split,
      JavaRDD<?> supervisor,
      int least,
      int most,
      String name,
      Map<String, String> overrides) {
    SparkContext context = session.sparkContext();
    Settings settings = Settings.of(context.getConf(), session, overrides);
    WorkerRange workers = most == 0 ? null : new WorkerRange(least, most);
    DataFrameInput input = new DataFrameInput(List.copyOf(frames), split);
    PythonWorker worker = new PythonWorker(supervisor.rdd(), input.schemas(), settings);
    JarDistribution.ship(context);
    return new BackgroundCall(
        session,
        () -> {
          RankResults results = new RankResults(context.getConf());
          try {
            return SparkLinkage.call(
                "run workers",
                () -> {
                  Run<byte[], byte[]> ranks =
                      new Run<>(context, settings, worker, name, input.blocks(context))
                          .serving(() -> new PythonService(results.cleared()));
                  if (most == 0 && least == 1) {
                    ranks.executeElastic();
                  } else {
                    ranks.execute(workers);
                  }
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
    start(Runnable::run);
  }

  /** The work's thread runs it within {@code surroundings}. */
  void start(Executor surroundings) {
    Thread worker = new Thread(() -> surroundings.execute(task), "gradring-python");
    worker.setDaemon(true);
    thread = worker;
    worker.start();
  }

  /** Waits so long for the work's end, and returns the {@link News} as JSON. */
  public String poll(long millis, boolean draws) throws InterruptedException, IOException {
    return JSON.writeValueAsString(news(millis, draws));
  }

  News news(long millis, boolean draws) throws InterruptedException {
    Thread worker = Objects.requireNonNull(thread);
    worker.join(millis);
    boolean hasEnded = !worker.isAlive();
    List<Progress> reports = new ArrayList<>();
    progress.drainTo(reports);
    String html = draws ? RunMonitor.of(session.sparkContext()).html(run) : "";
    return new News(hasEnded, output.take(), errorOutput.take(), html, reports);
  }

  /** Returns whether the work was still running. */
  public boolean cancel() {
    return task.cancel(true);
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
          public void onProgress(RunDescription from, Progress report) {
            while (from.id() == run && !progress.offer(report)) {
              progress.poll();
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
