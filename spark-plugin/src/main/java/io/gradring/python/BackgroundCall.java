package io.gradring.python;

import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.spark.ui.RunMonitor;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.spark.ml.Estimator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * Runs a fit or the doctor on a thread of its own. Python can neither interrupt a call into the JVM
 * nor draw progress during one, so it polls this instead.
 */
public final class BackgroundCall {
  private final SparkSession session;
  private final FutureTask<Object> task;
  private final Thread thread;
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

  /** Throws what the work threw. Call it once that has ended. */
  public Object result() throws Throwable {
    try {
      return task.get();
    } catch (ExecutionException e) {
      throw e.getCause();
    }
  }

  private Object watched(Callable<Object> work) throws Exception {
    RunListener listener =
        new RunListener() {
          @Override
          public void onStart(RunInfo started) {
            if (Thread.currentThread() == thread) {
              run = started.id();
            }
          }
        };
    Gradring.addListener(listener);
    try {
      return work.call();
    } finally {
      Gradring.removeListener(listener);
    }
  }
}
