package io.gradring.ml;

import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.ml.fit.Fit;
import io.gradring.ml.fit.FitResult;
import io.gradring.ml.perceptron.FullBatchTask;
import io.gradring.ml.perceptron.MiniBatchTask;
import io.gradring.ml.perceptron.NetworkSpec;
import io.gradring.ml.perceptron.Perceptron;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;

/** Checks a perceptron's parameters against its solver, and runs that. */
final class PerceptronFit {
  private static final long MOST_WEIGHTS = 1 << 27;
  private static final double ADAM_RATE = 0.008;
  private static final double SGD_RATE = 0.5;

  private final MultilayerPerceptronClassifier estimator;
  private final Fit fit;

  PerceptronFit(MultilayerPerceptronClassifier estimator, Dataset<?> dataset) {
    this.estimator = estimator;
    this.fit = new Fit(estimator, dataset);
  }

  FitResult<double[]> run() {
    NetworkSpec network = network();
    int classes = network.layers()[network.layers().length - 1];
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
    double rate =
        estimator.isSet(estimator.stepSize())
            ? estimator.getStepSize()
            : adam ? ADAM_RATE : SGD_RATE;
    return new MiniBatchTask(
        network,
        adam,
        estimator.getBatchSize(),
        rate,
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
