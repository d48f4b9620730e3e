package io.gradring.ml;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;

/** Every estimator and solver, and another value for each of their parameters. */
final class Fits {
  static final int FEATURES = 3;

  /** Least squares, as a user's own loss. */
  record Squares(double scale) implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      Arrays.setAll(losses, i -> scale * (margins[i] - labels[i]) * (margins[i] - labels[i]));
      Arrays.setAll(slopes, i -> 2 * scale * (margins[i] - labels[i]));
    }
  }

  private Fits() {}

  static List<Estimator<?>> all() {
    return List.<Estimator<?>>of(
        new LogisticRegression().setRegParam(0.1),
        new LinearRegression().setRegParam(0.1).setSolver("l-bfgs"),
        new LinearSVC().setRegParam(0.1),
        new CustomRegression().setLoss(new Squares(1)).setRegParam(0.1),
        perceptron("l-bfgs"),
        perceptron("gd"),
        perceptron("adam").setBatchSize(25),
        perceptron("sgd").setBatchSize(25));
  }

  /** Rows of two classes, with a second column of each kind. */
  static List<Row> rows(int count, long seed) {
    Random random = new Random(seed);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < count; row++) {
      double[] x = {random.nextGaussian(), 3 * random.nextGaussian(), random.nextGaussian()};
      rows.add(
          RowFactory.create(
              x[0] / 2 + 2 * x[2] + random.nextGaussian() > 0.5 ? 1.0 : 0.0,
              Vectors.dense(x),
              1.0 + random.nextInt(3)));
    }
    return rows;
  }

  static Row withLastFeatureNegated(Row row) {
    double[] x = row.<Vector>getAs(1).toArray().clone();
    x[x.length - 1] *= -1;
    return RowFactory.create(row.get(0), Vectors.dense(x), row.get(2));
  }

  /** A value that differs from the estimator's. It fails for a parameter that it does not know. */
  static Object otherValue(Estimator<?> estimator, String name) {
    boolean perceptron = estimator instanceof MultilayerPerceptronClassifier;
    Param<Object> param = estimator.getParam(name);
    Object now = estimator.isDefined(param) ? estimator.getOrDefault(param) : "";
    return switch (name) {
      case "aggregationDepth",
          "blockSize",
          "batchSize",
          "checkpointInterval",
          "maxIter",
          "numWorkers",
          "patience" ->
          (Integer) now + 1;
      case "fitIntercept", "standardization" -> !(Boolean) now;
      case "regParam", "elasticNetParam", "epsilon", "tol" -> (Double) now + 0.5;
      case "threshold" -> 0.25;
      case "thresholds" -> new double[] {1, 2};
      case "maxBlockSizeInMB" -> 1e-4;
      // What MLlib's default is, and 0.1.0 reported for every solver.
      case "stepSize" ->
          Set.of("adam", "sgd").contains(((MultilayerPerceptronClassifier) estimator).getSolver())
              ? 0.03
              : 0.5;
      case "seed" -> (Long) now + 1;
      case "family" -> "multinomial";
      case "precision" -> perceptron ? "tf32" : "float32";
      case "solver" ->
          !perceptron
              ? "normal"
              : now.equals("adam") ? "sgd" : now.equals("gd") ? "l-bfgs" : "adam";
      case "loss" -> now instanceof Loss ? new Squares(3) : "huber";
      case "compression" -> "topk:0.25";
      case "reduce" -> "adasum";
      case "layers" -> new int[] {FEATURES, 5, 2};
      case "initialWeights" -> Vectors.dense(new Random(1).doubles(26).toArray());
      case "weightCol" -> "weight";
      case "validationIndicatorCol" -> "held";
      case "labelCol", "featuresCol", "predictionCol", "probabilityCol", "rawPredictionCol" ->
          "other_" + now;
      case "lowerBoundsOnCoefficients", "upperBoundsOnCoefficients" -> Matrices.zeros(1, FEATURES);
      case "lowerBoundsOnIntercepts", "upperBoundsOnIntercepts" -> Vectors.zeros(1);
      default -> throw new AssertionError("No other value for " + name);
    };
  }

  static Estimator<?> with(Estimator<?> estimator, String name, Object value) {
    Estimator<?> copy = estimator.copy(ParamMap.empty());
    copy.set(name, value);
    return copy;
  }

  /** The fitted model's coefficients, and then its intercepts. */
  static double[] numbers(Estimator<?> estimator, Dataset<Row> data) {
    return numbers(estimator.fit(data));
  }

  static double[] numbers(Model<?> model) {
    if (model instanceof LogisticRegressionModel logistic) {
      return ArrayUtils.addAll(
          logistic.coefficientMatrix().toArray(), logistic.interceptVector().toArray());
    } else if (model instanceof LinearRegressionModel linear) {
      return ArrayUtils.add(linear.coefficients().toArray(), linear.intercept());
    } else if (model instanceof LinearSVCModel svc) {
      return ArrayUtils.add(svc.coefficients().toArray(), svc.intercept());
    } else if (model instanceof CustomRegressionModel custom) {
      return ArrayUtils.add(custom.coefficients().toArray(), custom.intercept());
    }
    return ((MultilayerPerceptronClassificationModel) model).weights().toArray();
  }

  static MultilayerPerceptronClassifier perceptron(String solver) {
    return new MultilayerPerceptronClassifier()
        .setLayers(new int[] {FEATURES, 4, 2})
        .setSolver(solver);
  }
}
