package io.gradring.ml.tuning;

import io.gradring.ml.run.Trainable;
import io.gradring.ml.score.Metric;
import io.gradring.ml.score.PredictionRule;
import java.io.Serializable;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;

/** How the ranks score the models of one setting. */
record Scoring(PredictionRule rule, Metric metric) implements Serializable {
  /** Empty where only MLlib's own model and evaluator can do it. */
  static Optional<Scoring> of(Estimator<?> setting, Evaluator evaluator) {
    return setting instanceof Trainable
        ? PredictionRule.of(setting)
            .flatMap(rule -> Metric.of(evaluator, setting).map(metric -> new Scoring(rule, metric)))
        : Optional.empty();
  }
}
