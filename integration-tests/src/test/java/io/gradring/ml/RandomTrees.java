package io.gradring.ml;

import io.gradring.ml.run.Trainable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.attribute.NumericAttribute;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Draws a table and one of the six estimators of trees. */
final class RandomTrees {
  private final SplittableRandom random;
  private final boolean classifies;
  private final int kind;
  private final int classes;
  private final int[] categories;
  private final double density;
  private final boolean weighted;
  private final int rows;

  RandomTrees(long seed) {
    random = new SplittableRandom(seed);
    classifies = seed % 6 < 3;
    kind = (int) (seed % 3);
    classes = !classifies ? 0 : kind == 2 ? 2 : pick(2, 2, 3, 5);
    density = pick(100, 100, 30, 6, 1) / 100.0;
    categories = new int[density < 0.02 ? 120 : density < 0.1 ? 60 : pick(3, 8, 12)];
    Arrays.setAll(categories, feature -> feature == 0 ? 0 : pick(0, 0, 0, 0, 0, 0, 1, 2, 4, 9));
    weighted = random.nextInt(3) == 0;
    // Above 10,000 rows, thresholds come from a sample.
    rows = isExact() ? pick(60, 900, 12_000) : pick(3000, 12_000);
  }

  /** Whether all sums are whole numbers. Other trees stay shallow, so that no gains nearly tie. */
  boolean isExact() {
    return classifies && kind < 2 && !weighted;
  }

  Dataset<Row> table(SparkSession spark) {
    double[] effects = random.doubles(categories.length, -1, 1).toArray();
    List<Row> table = new ArrayList<>();
    for (int row = 0; row < rows; row++) {
      double[] values = new double[categories.length];
      double score = 0.3 * random.nextGaussian();
      for (int feature = 0; feature < values.length; feature++) {
        if (feature == 0 || random.nextDouble() < density) {
          double number = feature % 3 == 2 ? random.nextInt(-3, 4) : random.nextGaussian();
          values[feature] = categories[feature] > 0 ? random.nextInt(categories[feature]) : number;
        }
        score += effects[feature] * Math.sin(2 * values[feature]);
      }
      Vector vector = Vectors.dense(values);
      table.add(
          RowFactory.create(
              classifies ? (double) Math.floorMod((int) Math.floor(score), classes) : score,
              density < 1 && row % 1000 > 0 ? vector.toSparse() : vector,
              random.nextInt(20) == 0 ? 0 : random.nextDouble(3),
              random.nextInt(4) == 0));
    }
    Attribute[] attributes = new Attribute[categories.length];
    Arrays.setAll(
        attributes,
        feature ->
            categories[feature] == 0
                ? NumericAttribute.defaultAttr()
                : NominalAttribute.defaultAttr().withNumValues(categories[feature]));
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(table, pick(1, 2, 5)),
        new StructType()
            .add("label", "double")
            .add(new AttributeGroup("features", attributes).toStructField())
            .add("weight", "double")
            .add("aside", "boolean"));
  }

  Estimator<?> estimator() {
    Estimator<?> estimator =
        switch (kind) {
          case 0 -> classifies ? new DecisionTreeClassifier() : new DecisionTreeRegressor();
          case 1 -> classifies ? new RandomForestClassifier() : new RandomForestRegressor();
          default -> classifies ? new GBTClassifier() : new GBTRegressor();
        };
    estimator.set("maxDepth", isExact() ? pick(0, 4, 8, 8) : pick(2, 3));
    estimator.set("maxBins", pick(10, 32, 32, 300));
    estimator.set("minInstancesPerNode", isExact() ? pick(1, 1, 5) : 40);
    estimator.set("minWeightFractionPerNode", pick(0, 0, 2) / 100.0);
    estimator.set("minInfoGain", pick(0, 0, 1) / 1000.0);
    estimator.set("maxMemoryInMB", kind == 1 && !isExact() ? pick(256, 0) : pick(256, 256, 1));
    estimator.set("weightCol", weighted ? "weight" : "");
    estimator.set("leafCol", "leaf");
    if (random.nextBoolean()) {
      estimator.set("seed", random.nextLong());
    }
    if (classifies && kind < 2) {
      estimator.set("impurity", pick("gini", "Entropy"));
    }
    if (kind > 0) {
      estimator.set("subsamplingRate", pick(1.0, 0.6));
      estimator.set("featureSubsetStrategy", pick("auto", "auto", "all", "log2", "2", "0.5"));
      estimator.set(kind == 1 ? "numTrees" : "maxIter", isExact() ? pick(1, 4, 19) : pick(3, 6));
    }
    if (kind == 1) {
      estimator.set("bootstrap", random.nextInt(4) > 0);
    } else if (kind == 2) {
      estimator.set("stepSize", pick(0.1, 0.7));
      estimator.set("lossType", classifies ? "logistic" : pick("squared", "absolute"));
      estimator.set("validationIndicatorCol", pick("", "aside"));
    }
    return estimator;
  }

  /** MLlib's estimator with the same parameters. */
  static Estimator<?> mllib(Estimator<?> estimator) {
    Estimator<?> twin = ((Trainable<?>) estimator).mllibTwin().orElseThrow();
    for (Param<?> param : twin.params()) {
      Param<Object> own = estimator.getParam(param.name());
      if (estimator.isSet(own)) {
        twin.set(param.name(), estimator.getOrDefault(own));
      }
    }
    return twin;
  }

  @SafeVarargs
  private <V> V pick(V... values) {
    return values[random.nextInt(values.length)];
  }
}
