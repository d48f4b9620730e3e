package io.gradring.ml.checkpoint;

import java.io.Serializable;
import java.util.Arrays;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.Params;

/**
 * What tells one fit, or its parameters or rows alone, from another. The texts are part of the
 * checkpoints' format.
 *
 * @param legacy the name that {@link Migration} looks for
 */
public record FitIdentity(String text, String legacy) implements Serializable {
  /** The identity of a fit that keeps no checkpoints. */
  public static final FitIdentity NONE = new FitIdentity("", "");

  /** Columns' names say nothing of their contents, which the rows' checksum covers. */
  private static final String SHAPES_NOTHING = "numWorkers|checkpoint.*|.*Col|thresholds?";

  /** This shapes nothing either, but stored checkpoints are named with its default. */
  private static final String HINT = "aggregationDepth";

  /** Checkpoints from before these were added have their defaults, which so go unnamed. */
  private static final String ADDED_LATER =
      "\\w*\\.precision|MultilayerPerceptronClassifier\\.(regParam|patience)";

  /** Names the estimator's class and parameters. */
  public static FitIdentity of(Params estimator) {
    return new FitIdentity(
        describe(estimator, estimator::getOrDefault),
        describe(estimator, param -> Migration.valueOf(estimator, param)));
  }

  /** Adds something that shapes the fit and is no parameter. */
  public FitIdentity with(String name, Object value) {
    return new FitIdentity(text + ", " + name + "=" + value, legacy);
  }

  /** Adds the validation rows to the identity of the training rows. */
  public FitIdentity validatedOn(FitIdentity rows) {
    String validation = " validated on " + rows.text;
    return new FitIdentity(text + validation, legacy + validation);
  }

  /** Adds a model to start from. */
  public FitIdentity from(double[] coefficients, double[] intercepts) {
    String start =
        " from "
            + DigestUtils.sha256Hex(Arrays.toString(coefficients) + Arrays.toString(intercepts));
    return new FitIdentity(text + start, legacy + start);
  }

  private static String describe(Params estimator, Function<Param<Object>, Object> value) {
    Function<Param<Object>, Object> named =
        param -> param.name().equals(HINT) ? estimator.getDefault(param).get() : value.apply(param);
    return Arrays.stream(estimator.params())
        .map(param -> estimator.getParam(param.name()))
        .filter(param -> estimator.isDefined(param) && !param.name().matches(SHAPES_NOTHING))
        .filter(
            param ->
                !(estimator.getClass().getSimpleName() + "." + param.name()).matches(ADDED_LATER)
                    || !estimator.getDefault(param).contains(estimator.getOrDefault(param)))
        .map(param -> param.name() + "=" + param.jsonEncode(named.apply(param)))
        .map(term -> term.length() > 200 ? DigestUtils.sha256Hex(term) : term)
        .collect(Collectors.joining(", ", estimator.getClass().getSimpleName() + "(", ")"));
  }
}
