package io.gradring.ml.run;

import io.gradring.ml.checkpoint.FitCheckpoints;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.fit.FitResult;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.input.InputSpec;
import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.input.RowGroups;
import io.gradring.ml.input.RowPacker;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.storage.MemoryPolicy;
import io.gradring.spark.conf.Setting;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.conf.SparkConnect;
import io.gradring.spark.driver.JarDistribution;
import io.gradring.spark.driver.Run;
import io.gradring.spark.input.RunInput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Predictor;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.BinaryAttribute;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One fit, from the driver: it reads the parameters that estimators share, and runs the task. */
public final class Fit {

  private static final Logger LOG = LoggerFactory.getLogger(Fit.class);

  private final SharedParams estimator;
  private final Dataset<?> dataset;
  private final SparkContext context;
  private final Settings settings;
  private final HeapCheck heap;
  private Dataset<?> rows;
  private FitIdentity identity;
  private long sentWeights;

  public Fit(SharedParams estimator, Dataset<?> dataset) {
    this.estimator = estimator;
    this.dataset = dataset;
    this.rows = dataset;
    this.context = SparkConnect.requireContext(dataset.sparkSession(), "fit " + name());
    this.settings = Settings.of(context.getConf(), dataset.sparkSession(), Map.of());
    this.heap = HeapCheck.of(context);
    this.identity =
        estimator.getCheckpointDir().isEmpty() ? FitIdentity.NONE : FitIdentity.of(estimator);
  }

  public IllegalArgumentException refusal(String reason) {
    return new RefusedFitException(name(), reason);
  }

  public IllegalArgumentException unsupported(String parameter, String why) {
    return refusal(
        "the parameter " + parameter + " is not supported, as " + why + ". Leave it unset");
  }

  /** The number of classes that the label's metadata gives, or 0. */
  public int knownClasses() {
    Attribute label = Attribute.fromStructField(dataset.schema().apply((String) get("labelCol")));
    if (label instanceof NominalAttribute nominal && nominal.getNumValues().isDefined()) {
      return (Integer) nominal.getNumValues().get();
    }
    return label instanceof BinaryAttribute ? 2 : 0;
  }

  /** A start that is no parameter shapes the fit too, so it needs checkpoints of its own. */
  public void startsFrom(double[] coefficients, double[] intercepts) {
    identity = identity.from(coefficients, intercepts);
  }

  /** For a setting that changes the result. */
  public void shapedBy(Setting<?> setting) {
    shapedBy(setting.key(), settings.get(setting));
  }

  /** For anything else that changes the result, and is neither a parameter nor in the rows. */
  public void shapedBy(String name, Object value) {
    identity = identity.with(name, value);
  }

  /** Refuses more first weights than the heaps can hold. Call it before they are made. */
  public void checkWeights(long count) {
    try {
      heap.beforeSending(count);
      sentWeights = count;
    } catch (BadInputException problem) {
      throw refusal(String.valueOf(problem.getMessage()));
    }
  }

  /**
   * See {@link InputSpec} for {@code labels} and {@code stack}.
   *
   * @param model makes MLlib's model, with a summary on the given rows
   */
  public <M, T extends Model<T>> PreparedFit<T> of(
      FitTask<M> task, Labels labels, int stack, BiFunction<Dataset<?>, FitResult<M>, T> model) {
    return new PreparedFit<>(this, new TaskSpec<>(task, config()), input(labels, stack), model);
  }

  /** For rows whose columns must be converted first. A summary still gets those that were given. */
  public void readFrom(Dataset<?> converted) {
    rows = converted;
  }

  <R> R run(RowJob<R> job, InputSpec input) {
    MemoryPolicy memory = MemoryPolicy.of(settings);
    long dataMemory = memory.bytesPerWorker(context);
    FitWorker<R> worker = new FitWorker<>(job, input, heap, memory);
    JavaRDD<Object[]> blocks = RowPacker.blocks(rows, input);
    int fits = job.tasks().size();
    String name = fits == 1 ? name() : name() + ", " + fits + " settings";
    JarDistribution.ship(context);
    List<byte[]> returned =
        new Run<>(context, settings, worker, name, RunInput.ofImmutable(blocks))
            .counting(job.tasks().get(0).task().stepName())
            .execute(
                estimator.getNumWorkers(),
                new FitSizing(name, job.tasks().get(0).task(), fits, blocks, dataMemory));
    try {
      return worker.result(
          returned, spill -> LOG.warn("{} spilled: {}. {}", name, spill, memory.remedy(context)));
    } catch (BadInputException problem) {
      throw refusal(String.valueOf(problem.getMessage()));
    }
  }

  void report(FitResult<?> result) {
    result.pace().keepFor(estimator);
    result.warnings().forEach(warning -> LOG.warn("{}: {}", name(), warning));
  }

  SharedParams estimator() {
    return estimator;
  }

  public Dataset<?> dataset() {
    return dataset;
  }

  long sentWeights() {
    return sentWeights;
  }

  /** MLlib's {@code fit} does this before it trains, and its summaries count on it. */
  Dataset<?> withDoubleColumns(Dataset<?> data) {
    for (String name : Arrays.asList(column("labelCol"), column("weightCol"))) {
      if (name != null && estimator instanceof Predictor) {
        StructField field = data.schema().apply(name);
        if (!field.dataType().equals(DataTypes.DoubleType)) {
          data =
              data.withColumn(name, functions.col(name).cast("double").as(name, field.metadata()));
        }
      }
    }
    return data;
  }

  private InputSpec input(Labels labels, int stack) {
    String validation = column("validationIndicatorCol");
    double megabytes = isDefined("maxBlockSizeInMB") ? (Double) get("maxBlockSizeInMB") : 0;
    if (megabytes > 1024) {
      throw refusal("maxBlockSizeInMB is " + megabytes + ", and may be at most 1024");
    }
    return new InputSpec(
        (String) get(estimator.hasParam("featuresCol") ? "featuresCol" : "inputCol"),
        column("labelCol"),
        column("weightCol"),
        labels,
        megabytes > 0 ? (long) Math.ceil(megabytes * (1 << 20)) : InputSpec.USUAL_BLOCK_BYTES,
        stack,
        lowersPrecision() && estimator.getPrecision().equals("float32"),
        column("offsetCol"),
        validation == null ? RowGroups.ONE : RowGroups.ofValidation(validation));
  }

  private SolverConfig config() {
    int iterations = isDefined("maxIter") ? (Integer) get("maxIter") : 0;
    String folder = checkpointFolder();
    if (folder != null && iterations > FitCheckpoints.MOST_ITERATIONS) {
      throw refusal("with checkpoints, maxIter may be at most " + FitCheckpoints.MOST_ITERATIONS);
    }
    return new SolverConfig(
        iterations,
        isDefined("tol") ? (Double) get("tol") : 0,
        folder,
        estimator.getCheckpointInterval(),
        identity);
  }

  /** Executors have working folders of their own. */
  private @Nullable String checkpointFolder() {
    String folder = estimator.getCheckpointDir();
    if (folder.isEmpty()) {
      return null;
    }
    Path path = new Path(folder);
    try (FileSystem files = FileSystem.newInstance(path.toUri(), settings.hadoopConf(context))) {
      return files.makeQualified(path).toString();
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot keep checkpoints in " + folder, e);
    }
  }

  private boolean lowersPrecision() {
    return !estimator.getPrecision().equals(estimator.getDefault(estimator.precision()).get());
  }

  /** Null where the estimator has no such column. */
  private @Nullable String column(String parameter) {
    String name = isDefined(parameter) ? (String) get(parameter) : "";
    return name.isEmpty() ? null : name;
  }

  private boolean isDefined(String parameter) {
    return estimator.hasParam(parameter) && estimator.isDefined(estimator.getParam(parameter));
  }

  private Object get(String parameter) {
    return estimator.getOrDefault(estimator.getParam(parameter));
  }

  private String name() {
    return estimator.getClass().getSimpleName();
  }
}
