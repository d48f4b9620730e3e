package io.gradring.ml;

import io.gradring.ml.pipeline.CurveEvaluation;
import io.gradring.ml.score.Metric;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/**
 * MLlib's evaluator of two classes. It reads the rows once, sorts the scores on the workers, and is
 * saved as MLlib's.
 */
public final class BinaryClassificationEvaluator
    extends org.apache.spark.ml.evaluation.BinaryClassificationEvaluator
    implements Metric.LikeMllib {
  private static final long serialVersionUID = 1;

  public BinaryClassificationEvaluator() {}

  public BinaryClassificationEvaluator(String uid) {
    super(uid);
  }

  public static MLReader<org.apache.spark.ml.evaluation.BinaryClassificationEvaluator> read() {
    return AdoptingReader.of(
        org.apache.spark.ml.evaluation.BinaryClassificationEvaluator.read(),
        saved ->
            saved.copyValues(new BinaryClassificationEvaluator(saved.uid()), ParamMap.empty()));
  }

  public static BinaryClassificationEvaluator load(String path) {
    return (BinaryClassificationEvaluator) read().load(path);
  }

  @Override
  public MLWriter write() {
    return asMllib().write();
  }

  @Override
  public double evaluate(Dataset<?> dataset) {
    return CurveEvaluation.attempt(this, dataset).orElseGet(() -> super.evaluate(dataset));
  }

  org.apache.spark.ml.evaluation.BinaryClassificationEvaluator asMllib() {
    return copyValues(
        new org.apache.spark.ml.evaluation.BinaryClassificationEvaluator(uid()), ParamMap.empty());
  }

  // The rest only narrow the return type, so that a chain of calls keeps this class.

  @Override
  public BinaryClassificationEvaluator copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public BinaryClassificationEvaluator setMetricName(String value) {
    return (BinaryClassificationEvaluator) super.setMetricName(value);
  }

  @Override
  public BinaryClassificationEvaluator setNumBins(int value) {
    return (BinaryClassificationEvaluator) super.setNumBins(value);
  }

  @Override
  public BinaryClassificationEvaluator setRawPredictionCol(String value) {
    return (BinaryClassificationEvaluator) super.setRawPredictionCol(value);
  }

  @Override
  public BinaryClassificationEvaluator setLabelCol(String value) {
    return (BinaryClassificationEvaluator) super.setLabelCol(value);
  }

  @Override
  public BinaryClassificationEvaluator setWeightCol(String value) {
    return (BinaryClassificationEvaluator) super.setWeightCol(value);
  }
}
