package io.gradring.ml;

import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.ml.family.perceptron.FullBatchTask;
import io.gradring.ml.family.perceptron.MiniBatchTask;
import io.gradring.ml.family.perceptron.MllibPerceptronModel;
import io.gradring.ml.family.perceptron.NetworkSpec;
import io.gradring.ml.family.perceptron.Perceptron;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.task.FitResult;
import io.gradring.spark.conf.Settings;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.NumericType;

/** Checks a perceptron's parameters against its solver, and makes its task. */
final class PerceptronFit {
  private static final long MAX_WEIGHTS = 1 << 27;

  private final MultilayerPerceptronClassifier estimator;

  private final Fit fit;

  PerceptronFit(MultilayerPerceptronClassifier estimator, Fit fit) {
    this.estimator = estimator;

    this.fit = fit;
  }

  FitPlan<double[], MultilayerPerceptronClassificationModel> plan() {
    requireType(estimator.weightCol(), NumericType.class, "numbers");
    requireType(estimator.validationIndicatorCol(), BooleanType.class, "booleans");
    NetworkSpec network = network();
    if (estimator.usesMiniBatches()) {
      refuseChanged(List.of(estimator.blockSize()), "l-bfgs and gd");
      MiniBatchTask task = miniBatches(network);
      Object adasum = fit.settings().get(Settings.ADASUM);
      return FitPlan.of(task, this::toModel)
          .identifiedBy(
              plain ->
                  task.reduce() == Op.ADASUM ? plain.with(Settings.ADASUM.key(), adasum) : plain)
          .sending(network.weights().length);
    }
    refuseChanged(
        List.of(
            estimator.batchSize(),
            estimator.compression(),
            estimator.reduce(),
            estimator.precision()),
        "adam and sgd");
    double step = estimator.getSolver().equals("gd") ? estimator.getStepSize() : 0;
    // In MLlib's stacks the rows of a short one count for more, which neither column should see.
    boolean stacks =
        estimator.column(estimator.weightCol()).isEmpty()
            && estimator.column(estimator.validationIndicatorCol()).isEmpty();
    return FitPlan.of(
            new FullBatchTask(network, step, stacks ? estimator.getBlockSize() : 1), this::toModel)
        .sending(network.weights().length);
  }

  private MultilayerPerceptronClassificationModel toModel(
      Dataset<?> data, FitResult<double[]> result) {
    String validation = estimator.column(estimator.validationIndicatorCol());
    Dataset<?> trained =
        validation.isEmpty() ? data : data.where(functions.not(functions.col(validation)));
    return MllibPerceptronModel.of(
        estimator, trained, estimator.column(estimator.weightCol()), result);
  }

  private MiniBatchTask miniBatches(NetworkSpec network) {
    boolean adam = estimator.getSolver().equals("adam");
    Op reduce = Op.valueOf(estimator.getReduce().toUpperCase(Locale.ROOT));
    Compression compression = Compression.parse(estimator.getCompression());
    if (reduce == Op.ADASUM && !compression.suitsAdasum()) {
      throw fit.refusal(
          "adasum goes with the compression none, float16 or bfloat16, not " + compression);
    }
    return new MiniBatchTask(
        network,
        adam,
        estimator.getBatchSize(),
        estimator.getStepSize(),
        estimator.getSeed(),
        reduce,
        compression,
        estimator.getPrecision().equals("tf32"));
  }

  private NetworkSpec network() {
    if (!estimator.isSet(estimator.layers())) {
      throw fit.refusal("layers is not set, and needs two or more widths of at least 1");
    }
    int[] layers = estimator.getLayers();
    double count =
        Perceptron.parameters(layers).values().stream().mapToDouble(Long::doubleValue).sum();
    if (count > MAX_WEIGHTS) {
      throw fit.refusal(
          "the layers " + Arrays.toString(layers) + " have more than " + MAX_WEIGHTS + " weights");
    }
    fit.checkWeights((long) count);
    double[] weights =
        estimator.isSet(estimator.initialWeights())
            ? estimator.getInitialWeights().toArray()
            : MllibPerceptronModel.initialWeights(layers, estimator.getSeed());
    if (weights.length != count) {
      throw fit.refusal(
          "initialWeights has "
              + weights.length
              + " elements, and the layers need "
              + (long) count);
    }
    return new NetworkSpec(
        layers,
        weights,
        estimator.getFeaturesCol(),
        estimator.getRegParam(),
        estimator.getPatience());
  }

  private void requireType(Param<String> parameter, Class<?> wanted, String contents) {
    String column = estimator.column(parameter);
    if (!column.isEmpty()) {
      var type = fit.dataset().select(column).schema().fields()[0].dataType();
      if (!wanted.isInstance(type)) {
        throw fit.refusal(
            "%s needs %s, but the column '%s' is of type %s"
                .formatted(parameter.name(), contents, column, type.simpleString()));
      }
    }
  }

  private void refuseChanged(List<Param<?>> parameters, String solvers) {
    for (Param<?> parameter : parameters) {
      if (!estimator.getOrDefault(parameter).equals(estimator.getDefault(parameter).get())) {
        throw fit.refusal(
            "the parameter %s is not supported, as it is for the solvers %s, not %s. Leave it unset"
                .formatted(parameter.name(), solvers, estimator.getSolver()));
      }
    }
  }
}
