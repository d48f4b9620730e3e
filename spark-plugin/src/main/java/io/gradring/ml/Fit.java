package io.gradring.ml;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.data.Input;
import io.gradring.ml.data.Packer;
import io.gradring.ml.data.Rows;
import io.gradring.ml.data.Summary;
import io.gradring.ml.linear.LinearModel;
import io.gradring.ml.solver.Effort;
import io.gradring.ml.solver.Journal;
import io.gradring.ml.solver.Task;
import io.gradring.spark.Gradring;
import io.gradring.spark.Hooks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.BinaryAttribute;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** One fit, from the driver: it reads the parameters that estimators share, and runs the task. */
final class Fit {
  /** What the task returned, and the objective's history. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Result(double[][] parts, double[] history) {}

  private final Params estimator;
  private final Dataset<?> dataset;
  private String start = "";

  Fit(Params estimator, Dataset<?> dataset) {
    this.estimator = estimator;
    this.dataset = dataset;
    if (estimator.hasParam("aggregationDepth") && !get("aggregationDepth").equals(2)) {
      throw unsupported(
          "aggregationDepth", "workers reduce among themselves, with no tree to the driver");
    }
  }

  IllegalArgumentException refusal(String reason) {
    return new IllegalArgumentException("Cannot fit " + name() + ": " + reason);
  }

  IllegalArgumentException unsupported(String parameter, String why) {
    return refusal(
        "the parameter " + parameter + " is not supported, as " + why + ". Leave it unset");
  }

  /** The number of classes that the label's metadata gives, or 0. */
  int knownClasses() {
    Attribute label = Attribute.fromStructField(dataset.schema().apply((String) get("labelCol")));
    if (label instanceof NominalAttribute nominal && nominal.getNumValues().isDefined()) {
      return (Integer) nominal.getNumValues().get();
    }
    return label instanceof BinaryAttribute ? 2 : 0;
  }

  /** A start that is no parameter shapes the fit too, so it needs checkpoints of its own. */
  void startsFrom(LinearModel initial) {
    start =
        " from "
            + DigestUtils.sha256Hex(
                Arrays.toString(initial.coefficients()) + Arrays.toString(initial.intercepts()));
  }

  /** See {@link Input} for {@code classes} and {@code stack}. */
  Result run(Task task, int classes, int stack) {
    Input input = input(classes, stack);
    Effort effort = effort();
    long budget = Hooks.dataMemory(dataset.sparkSession());
    Gradring<Object[]> run =
        Hooks.onBlocks(dataset.sparkSession(), Packer.blocks(dataset, input)).name(name());
    int workers = (Integer) get(SharedParams.NUM_WORKERS);
    Object[] outcome =
        (workers > 0 ? run.workers(workers) : run)
            .run((communicator, blocks) -> work(communicator, blocks, input, budget, effort, task))
            .get(0);
    if (outcome[0] instanceof String problem) {
      throw refusal(problem);
    }
    return new Result(
        Arrays.copyOfRange(outcome, 1, outcome.length, double[][].class), (double[]) outcome[0]);
  }

  /** Returns the history and the task's arrays, or why the input is bad. */
  private static Object[] work(
      Communicator communicator,
      Iterator<Object[]> blocks,
      Input input,
      long budget,
      Effort effort,
      Task task)
      throws IOException {
    try (Rows rows =
        new Rows(communicator, input.float32() ? DataType.FLOAT32 : task.type(), budget)) {
      Summary summary = Summary.load(communicator, blocks, input, effort.folder() != null, rows);
      Journal journal = new Journal(communicator, effort, summary);
      double[][] parts = task.run(new Task.Site(communicator, rows, summary, journal));
      if (communicator.rank() != 0) {
        return new Object[0];
      }
      List<Double> history = journal.history().isEmpty() ? List.of(0.0) : journal.history();
      Object[] outcome = new Object[parts.length + 1];
      outcome[0] = history.stream().mapToDouble(Double::doubleValue).toArray();
      System.arraycopy(parts, 0, outcome, 1, parts.length);
      return outcome;
    } catch (BadInput problem) {
      return new Object[] {problem.getMessage()};
    }
  }

  private Input input(int classes, int stack) {
    String weight = isDefined("weightCol") ? (String) get("weightCol") : "";
    double megabytes = isDefined("maxBlockSizeInMB") ? (Double) get("maxBlockSizeInMB") : 0;
    if (megabytes > 1024) {
      throw refusal("maxBlockSizeInMB is " + megabytes + ", and may be at most 1024");
    }
    return new Input(
        (String) get("featuresCol"),
        (String) get("labelCol"),
        weight.isEmpty() ? null : weight,
        classes,
        megabytes > 0 ? (long) Math.ceil(megabytes * (1 << 20)) : Input.USUAL_BLOCK_BYTES,
        stack,
        lowersPrecision() && get(SharedParams.PRECISION).equals("float32"));
  }

  private Effort effort() {
    int iterations = (Integer) get("maxIter");
    String folder = checkpointFolder();
    if (folder != null && iterations > Journal.MOST_ITERATIONS) {
      throw refusal("with checkpoints, maxIter may be at most " + Journal.MOST_ITERATIONS);
    }
    return new Effort(
        iterations,
        (Double) get("tol"),
        folder,
        (Integer) get(SharedParams.CHECKPOINT_INTERVAL),
        folder == null ? "" : name() + shapingParameters() + start);
  }

  /** Executors have working folders of their own. */
  private @Nullable String checkpointFolder() {
    String folder = (String) get(SharedParams.CHECKPOINT_DIR);
    try {
      return folder.isEmpty()
          ? null
          : new Path(folder)
              .getFileSystem(dataset.sparkSession().sparkContext().hadoopConfiguration())
              .makeQualified(new Path(folder))
              .toString();
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot keep checkpoints in " + folder, e);
    }
  }

  /** This text is part of the checkpoints' format. Columns' names say nothing of their contents. */
  private String shapingParameters() {
    return Arrays.stream(estimator.params())
        .map(Param::name)
        .filter(
            name -> isDefined(name) && !name.matches("numWorkers|checkpoint.*|.*Col|thresholds?"))
        // Checkpoints from before there was a precision have the default.
        .filter(name -> !name.equals(SharedParams.PRECISION) || lowersPrecision())
        .map(name -> name + "=" + estimator.getParam(name).jsonEncode(get(name)))
        .map(term -> term.length() > 200 ? DigestUtils.sha256Hex(term) : term)
        .collect(Collectors.joining(", ", "(", ")"));
  }

  private boolean lowersPrecision() {
    Param<Object> precision = estimator.getParam(SharedParams.PRECISION);
    return !estimator.getOrDefault(precision).equals(estimator.getDefault(precision).get());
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
