package io.gradring.cli.train;

import io.gradring.cli.option.RunOptions;
import io.gradring.ml.GeneralizedLinearRegression;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code --model glm}. */
final class GlmOptions {
  enum FamilyKind {
    GAUSSIAN,
    BINOMIAL,
    POISSON,
    GAMMA,
    TWEEDIE
  }

  @Option(
      names = "--family",
      paramLabel = "NAME",
      description = "glm: gaussian, binomial, poisson, gamma or tweedie.")
  private FamilyKind family = FamilyKind.GAUSSIAN;

  @Option(
      names = "--link",
      paramLabel = "NAME",
      description =
          "glm: identity, log, inverse, logit, probit, cloglog or sqrt. Default: the family's own,"
              + " and log for tweedie.")
  private @Nullable String link;

  @Option(
      names = "--variance-power",
      paramLabel = "POWER",
      description = "glm: for tweedie, 0 or at least 1. Default: 1.5.")
  private @Nullable Double variancePower;

  /** Tweedie's links are powers. */
  private static final Map<String, Double> LINK_POWERS =
      Map.of("identity", 1.0, "log", 0.0, "inverse", -1.0, "sqrt", 0.5);

  void check(RunOptions options) {
    options.require(
        variancePower == null || family == FamilyKind.TWEEDIE,
        "--variance-power needs --family tweedie");
    options.require(
        variancePower == null
            || variancePower == 0
            || (variancePower >= 1 && Double.isFinite(variancePower)),
        "--variance-power must be 0, or at least 1");
    options.require(
        link == null || links().contains(link),
        "--family " + familyName() + " takes --link " + String.join(", ", links()));
  }

  GeneralizedLinearRegression estimator() {
    GeneralizedLinearRegression estimator =
        new GeneralizedLinearRegression().setFamily(familyName());
    if (family == FamilyKind.TWEEDIE) {
      return estimator
          .setVariancePower(variancePower == null ? 1.5 : variancePower)
          .setLinkPower(link == null ? 0 : LINK_POWERS.getOrDefault(link, 0.0));
    }
    return link == null ? estimator : estimator.setLink(link);
  }

  private String familyName() {
    return family.name().toLowerCase(Locale.ROOT);
  }

  private List<String> links() {
    return switch (family) {
      case GAUSSIAN, GAMMA -> List.of("identity", "log", "inverse");
      case BINOMIAL -> List.of("logit", "probit", "cloglog");
      case POISSON -> List.of("log", "identity", "sqrt");
      case TWEEDIE -> LINK_POWERS.keySet().stream().sorted().toList();
    };
  }
}
