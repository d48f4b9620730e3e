package io.gradring.ml;

import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.ml.data.InputSpec.Labels;
import io.gradring.ml.fit.Fit;
import io.gradring.ml.fit.FitResult;
import io.gradring.ml.perceptron.FullBatchTask;
import io.gradring.ml.perceptron.MiniBatchTask;
import io.gradring.ml.perceptron.NetworkSpec;
import io.gradring.ml.perceptron.Perceptron;
import io.gradring.spark.conf.Settings;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;

/** Checks a perceptron's parameters against its solver, and runs that. */
final class PerceptronFit {
  private static final long MOST_WEIGHTS = 1 << 27;

  private final MultilayerPerceptronClassifier estimator;
  private final Fit fit;

  PerceptronFit(MultilayerPerceptronClassifier estimator, Dataset<?> dataset) {
    this.estimator = estimator;
    this.fit = new Fit(estimator, dataset);
  }

  FitResult<double[]> run() {
    NetworkSpec network = network();
    int outputs = network.layers()[network.layers().length - 1];
    Labels classes =
        new Labels(
            outputs,
            "layers ends with " + outputs + ". Make the last of layers the number of classes");
    if (estimator.usesMiniBatches()) {
      refuseChanged(List.of(estimator.blockSize()), "l-bfgs and gd");
      return fit.run(miniBatches(network), classes, 1);
    }
    refuseChanged(
        List.of(
            estimator.batchSize(),
            estimator.compression(),
            estimator.reduce(),
            estimator.precision()),
        "adam and sgd");
    double step = estimator.getSolver().equals("gd") ? estimator.getStepSize() : 0;
    return fit.run(new FullBatchTask(network, step), classes, estimator.getBlockSize());
  }

  private MiniBatchTask miniBatches(NetworkSpec network) {
    boolean adam = estimator.getSolver().equals("adam");
    Op reduce = Op.valueOf(estimator.getReduce().toUpperCase(Locale.ROOT));
    Compression compression = Compression.parse(estimator.getCompression());
    if (reduce == Op.ADASUM && !compression.suitsAdasum()) {
      throw fit.refusal(
          "adasum goes with the compression none, float16 or bfloat16, not " + compression);
    }
    if (reduce == Op.ADASUM) {
      fit.shapedBy(Settings.ADASUM);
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
    int[] layers = estimator.isSet(estimator.layers()) ? estimator.getLayers() : new int[0];
    if (layers.length < 2 || Arrays.stream(layers).anyMatch(width -> width < 1)) {
      throw fit.refusal(
          "layers is " + Arrays.toString(layers) + ", and needs two or more widths of at least 1");
    }
    double count =
        Perceptron.parameters(layers).values().stream().mapToDouble(Long::doubleValue).sum();
    if (count > MOST_WEIGHTS) {
      throw fit.refusal(
          "the layers " + Arrays.toString(layers) + " have more than " + MOST_WEIGHTS + " weights");
    }
    fit.checkWeights((long) count);
    double[] weights =
        estimator.isSet(estimator.initialWeights())
            ? estimator.getInitialWeights().toArray()
            : MllibModels.initialWeights(layers, estimator.getSeed());
    if (weights.length != count) {
      throw fit.refusal(
          "initialWeights has "
              + weights.length
              + " elements, and the layers need "
              + (long) count);
    }
    return new NetworkSpec(layers, weights, estimator.getFeaturesCol());
  }

  private void refuseChanged(List<Param<?>> parameters, String solvers) {
    for (Param<?> parameter : parameters) {
      if (!estimator.getOrDefault(parameter).equals(estimator.getDefault(parameter).get())) {
        throw fit.unsupported(
            parameter.name(),
            "it is for the solvers " + solvers + ", not " + estimator.getSolver());
      }
    }
  }
}
