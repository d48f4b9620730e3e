package io.gradring.cli.train;

import io.gradring.cli.io.table.ColumnRequest;
import io.gradring.cli.option.RunOptions;
import io.gradring.cli.pipeline.ColumnNames;
import io.gradring.cli.pipeline.FeatureEncoder;
import io.gradring.ml.KMeans;
import io.gradring.ml.PCA;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code --model} flag and those of each model, and the fit that they describe. */
final class ModelOptions {
  static final class SizeOption {
    @Option(names = "--k", paramLabel = "N", description = "kmeans: clusters. pca: components.")
    int k = 2;
  }

  @Option(
      names = "--model",
      paramLabel = "KIND",
      description =
          "mlp (a perceptron), logistic, linear, svc (a linear support vector machine), glm (a"
              + " generalized linear model), tree, forest, boosting, kmeans or pca.")
  private ModelKind kind = ModelKind.MLP;

  @Mixin private PerceptronOptions perceptron = new PerceptronOptions();
  @Mixin private LinearOptions linear = new LinearOptions();
  @Mixin private GlmOptions glm = new GlmOptions();
  @Mixin private TreeOptions trees = new TreeOptions();
  @Mixin private SizeOption size = new SizeOption();

  ModelKind kind() {
    return kind;
  }

  ColumnRequest.Target target() {
    return trees.predictsNumbers() ? ColumnRequest.Target.NUMBER : kind.target;
  }

  void check(RunOptions options) {
    if (kind != ModelKind.MLP) {
      options.refuse(new PerceptronOptions(), "--model " + kind, kind.flags());
    }
    for (Object group :
        List.of(new LinearOptions(), new GlmOptions(), new TreeOptions(), new SizeOption())) {
      options.refuse(group, "--model " + kind, kind.flags());
    }
    perceptron.check(options);
    linear.check(options);
    glm.check(options);
    trees.check(options);
    int least = kind == ModelKind.KMEANS ? 2 : 1;
    options.require(size.k >= least, "--k must be at least " + least);
  }

  boolean takesTwoClasses() {
    return (kind == ModelKind.SVC || kind == ModelKind.BOOSTING) && !trees.predictsNumbers();
  }

  FeatureEncoder.Form form() {
    if (kind.target == ColumnRequest.Target.NONE) {
      return FeatureEncoder.Form.DISTANCES;
    } else if (kind.growsTrees()) {
      return FeatureEncoder.Form.SPLITS;
    }
    return linear.fitsIntercept()
        ? FeatureEncoder.Form.WITH_INTERCEPT
        : FeatureEncoder.Form.WITHOUT_INTERCEPT;
  }

  FittedModel fit(
      Dataset<Row> rows,
      int features,
      int classes,
      CommonEstimatorParams common,
      RunOptions options)
      throws IOException {
    if (takesTwoClasses() && classes > 2) {
      throw new IOException(
          "--model %s takes two classes, but --data has %s. Give --model %s, or --label for another column"
              .formatted(kind, classes, kind.growsTrees() ? ModelKind.FOREST : ModelKind.LOGISTIC));
    }
    options.require(
        kind != ModelKind.PCA || size.k <= features,
        "--k must be at most " + features + ", the number of features");
    return switch (kind) {
      case MLP -> perceptron.fit(perceptron.layers(features, classes, options), rows, common);
      case LOGISTIC -> linear.logistic(rows, common);
      case LINEAR -> linear.linear(rows, common);
      case SVC -> linear.svc(rows, common);
      case TREE -> trees.tree(rows, perceptron.seed(), common);
      case FOREST -> trees.forest(rows, perceptron.seed(), common);
      case BOOSTING -> trees.boosting(rows, perceptron.seed(), common);
      case GLM -> {
        var model = linear.withFlags(glm.estimator(), common).fit(rows);
        yield new FittedModel(
            model, Map.of("iterations", model.summary().numIterations()), Double.NaN);
      }
      case KMEANS -> {
        var model =
            common
                .appliedTo(
                    linear.withStopping(new KMeans().setK(size.k).setSeed(perceptron.seed())))
                .fit(rows);
        yield new FittedModel(
            model,
            Map.of("iterations", model.summary().numIter(), "k", model.clusterCenters().length),
            Double.NaN);
      }
      case PCA ->
          new FittedModel(
              common
                  .appliedTo(
                      new PCA()
                          .setK(size.k)
                          .setInputCol("features")
                          .setOutputCol(ColumnNames.COMPONENTS))
                  .fit(rows),
              Map.of("k", size.k),
              Double.NaN);
    };
  }
}
