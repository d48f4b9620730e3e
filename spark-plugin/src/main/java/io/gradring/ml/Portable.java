package io.gradring.ml;

import io.gradring.ml.run.Trainable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.OneVsRestModel;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamPair;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import scala.Option;

/**
 * Makes models that Spark loads without Gradring's jar. A tuning model or a one-vs-rest model saves
 * the estimator that made it, and so names Gradring's class.
 *
 * <pre>{@code
 * Portable.of(crossValidator.fit(data)).save(path);
 * }</pre>
 */
public final class Portable {
  private static final ParamMap NO_PARAMS = ParamMap.empty();

  /** MLlib's estimators so far, by the uid that they took over. */
  private final Map<String, Params> replaced = new HashMap<>();

  private final boolean keepsCustom;

  private Portable(boolean keepsCustom) {
    this.keepsCustom = keepsCustom;
  }

  /**
   * Returns a copy of the model in which Gradring's estimators are MLlib's, at any depth. It
   * predicts the same. Parameters that MLlib lacks are left out, in a tuning's grid too, and the
   * solvers {@code adam} and {@code sgd} become {@code gd}.
   *
   * @throws IllegalArgumentException if it holds a {@link CustomRegression} or its model, which
   *     MLlib lacks
   */
  @SuppressWarnings("unchecked") // Only estimators change their class.
  public static <M extends Transformer> M of(M model) {
    return (M) new Portable(false).convert(model);
  }

  /**
   * Converts the estimator and the grid of one of MLlib's tuners, in place. A {@link
   * CustomRegression} stays as it is.
   */
  static <E extends Estimator<?>> E ofTuner(E tuner) {
    new Portable(true).convertParams(tuner);
    return tuner;
  }

  private PipelineStage convert(PipelineStage stage) {
    PipelineStage twin =
        stage instanceof Trainable<?> estimator ? estimator.mllibTwin().orElse(null) : null;
    if (twin == null && (stage instanceof Trainable || stage instanceof CustomRegressionModel)) {
      if (keepsCustom) {
        return stage;
      }
      throw new IllegalArgumentException(
          "Cannot make "
              + stage.uid()
              + " portable: MLlib has no "
              + stage.getClass().getSimpleName()
              + ", so loading it needs Gradring's jar and any class of yours that it holds");
    }
    PipelineStage copy = twin == null ? withPortableModels(stage) : replace(stage, twin);
    convertParams(copy);
    return copy;
  }

  private void convertParams(PipelineStage copy) {
    List<Param<Object>> params =
        Arrays.stream(copy.params())
            .map(param -> copy.getParam(param.name()))
            .filter(copy::isSet)
            .toList();
    params.forEach(param -> copy.set(param, convertValue(copy.getOrDefault(param))));
    // Last, as a grid refers to the estimators.
    for (Param<Object> param : params) {
      if (copy.getOrDefault(param) instanceof ParamMap[] grid) {
        copy.set(param, Arrays.stream(grid).map(this::convertPoint).toArray(ParamMap[]::new));
      }
    }
  }

  private PipelineStage replace(PipelineStage estimator, PipelineStage twin) {
    replaced.put(estimator.uid(), twin);
    return estimator.copyValues(twin, NO_PARAMS);
  }

  /** These models hold others outside their parameters. */
  private PipelineStage withPortableModels(PipelineStage stage) {
    if (stage instanceof Pipeline pipeline) {
      return pipeline.asMllib();
    } else if (stage instanceof org.apache.spark.ml.PipelineModel pipeline) {
      return stage.copyValues(
          new org.apache.spark.ml.PipelineModel(stage.uid(), convertAll(pipeline.stages())),
          NO_PARAMS);
    } else if (stage instanceof CrossValidatorModel tuned) {
      var copy =
          new CrossValidatorModel(
              stage.uid(), (Model<?>) convert(tuned.bestModel()), tuned.avgMetrics());
      if (tuned.hasSubModels()) {
        copy.setSubModels(Option.apply(convertAll(tuned.subModels())));
      }
      return stage.copyValues(copy, NO_PARAMS);
    } else if (stage instanceof TrainValidationSplitModel tuned) {
      var copy =
          new TrainValidationSplitModel(
              stage.uid(), (Model<?>) convert(tuned.bestModel()), tuned.validationMetrics());
      if (tuned.hasSubModels()) {
        copy.setSubModels(Option.apply(convertAll(tuned.subModels())));
      }
      return stage.copyValues(copy, NO_PARAMS);
    } else if (stage instanceof OneVsRestModel rest) {
      return stage.copyValues(
          new OneVsRestModel(stage.uid(), rest.labelMetadata(), convertAll(rest.models())),
          NO_PARAMS);
    }
    return stage.copy(NO_PARAMS);
  }

  private Object convertValue(Object value) {
    if (value instanceof PipelineStage stage) {
      return convert(stage);
    } else if (value instanceof BinaryClassificationEvaluator evaluator) {
      return evaluator.asMllib();
    }
    return value instanceof PipelineStage[] stages
        ? convertAll(Arrays.copyOf(stages, stages.length, PipelineStage[].class))
        : value;
  }

  /** Takes arrays of stages, or of such arrays. */
  @SuppressWarnings("unchecked")
  private <V> V[] convertAll(V[] stages) {
    V[] converted = stages.clone();
    Arrays.setAll(
        converted,
        i ->
            (V)
                (stages[i] instanceof Object[] row
                    ? convertAll(row)
                    : convert((PipelineStage) stages[i])));
    return converted;
  }

  @SuppressWarnings("unchecked") // A parameter keeps the type of its value.
  private ParamMap convertPoint(ParamMap point) {
    List<ParamPair<?>> pairs = point.toList();
    // A value can be an estimator that other pairs refer to.
    List<Object> values = pairs.stream().map(pair -> convertValue(pair.value())).toList();
    ParamMap converted = new ParamMap();
    for (int i = 0; i < pairs.size(); i++) {
      Param<Object> param = (Param<Object>) pairs.get(i).param();
      Object value = values.get(i);
      Params owner = replaced.get(param.parent());
      if (owner == null) {
        converted.put(param, value);
      } else if (owner.hasParam(param.name())) {
        converted.put(owner.getParam(param.name()), value);
      }
    }
    return converted;
  }
}
