package io.gradring.ml.family.glm;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import java.io.Serializable;
import java.util.Locale;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;

/** The family and the link of a generalized linear model. */
public record GlmKind(Distribution family, LinkFunction link) implements Serializable {
  /**
   * As in MLlib, {@code tweedie} takes its link from {@code linkPower}, and the others from {@code
   * link}.
   */
  public static GlmKind of(GeneralizedLinearRegression estimator) {
    String name = estimator.getFamily().toLowerCase(Locale.ROOT);
    Distribution family = Distribution.named(name, estimator.getVariancePower());
    LinkFunction link = family.canonicalLink();
    if (name.equals("tweedie") && estimator.isSet(estimator.linkPower())) {
      link = LinkFunction.ofPower(estimator.getLinkPower());
    } else if (!name.equals("tweedie") && estimator.isSet(estimator.link())) {
      link = LinkFunction.named(estimator.getLink().toLowerCase(Locale.ROOT));
    }
    return new GlmKind(family, link);
  }

  /** The model's prediction, from a margin with the intercept and any offset in it. */
  public double mean(double margin) {
    return Math.min(Math.max(link.mean(margin), family.minMean()), family.maxMean());
  }

  void means(Kernels kernels, Tensor margins, Tensor means) {
    kernels.launch(
        new GlmKernels.LinkMeans(
            margins.count(),
            link.kind().code,
            link.power(),
            family.minMean(),
            family.maxMean(),
            margins,
            means));
  }

  /** Whether one least-squares problem is the whole fit. */
  boolean isLeastSquares() {
    return family.isGaussian() && link.equals(LinkFunction.ofPower(1));
  }

  /** Whether the observed information is the expected, so that Fisher's steps are Newton's. */
  boolean isCanonical() {
    return link.equals(family.canonicalLink());
  }

  double startMargin(double label, double weight) {
    return link.margin(family.start(label, weight));
  }
}
