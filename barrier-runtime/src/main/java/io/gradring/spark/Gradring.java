package io.gradring.spark;

import io.gradring.GradringException;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.conf.SparkConnect;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.doctor.Doctor;
import io.gradring.spark.driver.JarDistribution;
import io.gradring.spark.driver.Run;
import io.gradring.spark.driver.RunEventDispatcher;
import io.gradring.spark.executor.RankWorker;
import io.gradring.spark.input.RunInput;
import io.gradring.spark.slots.WorkerRange;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * Runs a worker on every rank of one stage, whose tasks all run at once.
 *
 * <pre>{@code
 * List<float[]> gradients = Gradring.on(examples).workers(4).run((comm, rows) -> {
 *   float[] gradient = localGradient(rows);
 *   comm.allReduce(gradient, Op.AVERAGE);
 *   return gradient;
 * });
 * }</pre>
 *
 * <p>With as many partitions as workers, partition {@code i} goes to rank {@code i}. Other input is
 * spread evenly by a shuffle, in an order that repeats.
 *
 * @param <T> the type of the input's rows
 */
public final class Gradring<T> {
  private final SparkContext context;
  private final @Nullable SparkSession session;
  private final RunInput<T> input;
  private final Map<String, String> overrides = new HashMap<>();
  private @Nullable WorkerRange workers;
  private String name = "run";

  private Gradring(SparkContext context, @Nullable SparkSession session, RunInput<T> input) {
    JarDistribution.ship(context);
    this.context = context;
    this.session = session;
    this.input = input;
  }

  public static <T> Gradring<T> on(JavaRDD<T> input) {
    return new Gradring<>(input.context(), null, RunInput.of(input.context(), () -> input));
  }

  public static <T> Gradring<T> on(RDD<T> input) {
    return on(input.toJavaRDD());
  }

  public static <T> Gradring<T> on(Dataset<T> input) {
    SparkSession session = input.sparkSession();
    SparkContext context = SparkConnect.requireContext(session, "run workers");
    return new Gradring<>(context, session, RunInput.of(context, input::javaRDD));
  }

  /** A run with no input: each rank's iterator is empty. */
  public static <T> Gradring<T> on(SparkSession session) {
    SparkContext context = SparkConnect.requireContext(session, "run workers");
    return new Gradring<>(context, session, RunInput.none(context));
  }

  /**
   * Checks every executor and the settings, and ends with a real allreduce. Print the result.
   *
   * @param workers how many the jobs will ask for, or 0 for the default
   */
  public static Diagnosis doctor(SparkSession session, int workers) {
    JarDistribution.ship(SparkConnect.requireContext(session, "run the doctor"));
    return new Diagnosis(
        SparkLinkage.call("run the doctor", () -> new Doctor(session, workers).examine()).stream()
            .map(
                check ->
                    new Diagnosis.Finding(
                        Diagnosis.Level.valueOf(check.severity().name()),
                        check.subject(),
                        check.text()))
            .toList());
  }

  public static Diagnosis doctor(SparkSession session) {
    return doctor(session, 0);
  }

  /** Tells the listener of every run in this JVM from now on. */
  public static void addListener(RunListener listener) {
    RunEventDispatcher.addObserver(
        new ListenerAdapter(Objects.requireNonNull(listener, "listener")));
  }

  public static void removeListener(RunListener listener) {
    RunEventDispatcher.removeObserver(new ListenerAdapter(listener));
  }

  /**
   * The default is {@code spark.gradring.workers}, or one for each GPU where Spark has GPUs, else
   * one for each task slot.
   */
  public Gradring<T> workers(int count) {
    return workers(count, count);
  }

  /**
   * Starts with as many workers as there is room for. After the loss of an executor it goes on with
   * those that are left, and takes new ones then. So the worker must read its number from {@code
   * size()}, and should resume from a checkpoint.
   */
  public Gradring<T> workers(int least, int most) {
    workers = new WorkerRange(least, most);
    return this;
  }

  /** What listeners and logs call the run. Only the first 200 characters are kept. */
  public Gradring<T> name(String name) {
    this.name = Objects.requireNonNull(name, "name");
    return this;
  }

  /** Overrides a {@code spark.gradring.*} setting, by its full name, for this run. */
  public Gradring<T> set(String key, String value) {
    Settings.check(Objects.requireNonNull(key, "key"), Objects.requireNonNull(value, "value"));
    overrides.put(key, value);
    return this;
  }

  /**
   * Blocks until every rank has returned. Interrupting the caller cancels the run.
   *
   * @return the ranks' results, in rank order
   * @throws GradringException with the first cause, if the run fails or cannot start
   */
  public <R extends @Nullable Object> List<R> run(Worker<T, R> worker) {
    Settings settings = Settings.of(context.getConf(), session, overrides);
    RankWorker<T, R> onRank = Objects.requireNonNull(worker, "worker")::run;
    return SparkLinkage.call(
        "run workers", () -> new Run<>(context, settings, onRank, name, input).execute(workers));
  }
}
