package io.gradring.ml;

import io.gradring.ml.tuning.Folds;
import io.gradring.ml.tuning.GridSearch;
import io.gradring.ml.tuning.SearchResult;
import io.gradring.ml.tuning.TunerFiles;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import scala.Option;

/**
 * MLlib's search on one split. For Gradring's linear models and MLlib's evaluators, one run packs
 * the rows once, and fits and scores every setting. Anything else is tuned as MLlib does it. What
 * this and its model save loads in plain Spark.
 */
public final class TrainValidationSplit extends org.apache.spark.ml.tuning.TrainValidationSplit {
  private static final long serialVersionUID = 1;

  public TrainValidationSplit() {
    this(Identifiable.randomUID("tvs"));
  }

  public TrainValidationSplit(String uid) {
    super(uid);
    // The default comes from the name of the class.
    setDefault(
        seed(), (long) org.apache.spark.ml.tuning.TrainValidationSplit.class.getName().hashCode());
  }

  public static MLReader<org.apache.spark.ml.tuning.TrainValidationSplit> read() {
    return AdoptingReader.of(
        TunerFiles.reader(org.apache.spark.ml.tuning.TrainValidationSplit.read()),
        saved -> saved.copyValues(new TrainValidationSplit(saved.uid()), ParamMap.empty()));
  }

  public static TrainValidationSplit load(String path) {
    return (TrainValidationSplit) read().load(path);
  }

  @Override
  public MLWriter write() {
    return TunerFiles.writer(Portable.ofTuner(asMllib()), asMllib());
  }

  @Override
  public TrainValidationSplit copy(ParamMap extra) {
    return (TrainValidationSplit) super.copy(extra);
  }

  /** The model's estimator and grid are {@link Portable}. Its {@code parent} has the real ones. */
  @Override
  public TrainValidationSplitModel fit(Dataset<?> dataset) {
    transformSchema(dataset.schema());
    Folds folds = Folds.split(dataset, getTrainRatio(), getSeed());
    TrainValidationSplitModel model =
        GridSearch.attempt(this, folds, getCollectSubModels(), dataset)
            .map(this::toModel)
            .orElseGet(() -> super.fit(dataset));
    return Portable.ofTuner(asMllib()).copyValues(model, ParamMap.empty());
  }

  private TrainValidationSplitModel toModel(SearchResult tuned) {
    var model = new TrainValidationSplitModel(uid(), tuned.bestModel(), tuned.meanMetrics());
    if (getCollectSubModels()) {
      model.setSubModels(Option.apply(tuned.subModels()[0]));
    }
    return model.setParent(this);
  }

  private org.apache.spark.ml.tuning.TrainValidationSplit asMllib() {
    return copyValues(new org.apache.spark.ml.tuning.TrainValidationSplit(uid()), ParamMap.empty());
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public TrainValidationSplit setEstimator(Estimator<?> value) {
    return (TrainValidationSplit) super.setEstimator(value);
  }

  @Override
  public TrainValidationSplit setEstimatorParamMaps(ParamMap[] value) {
    return (TrainValidationSplit) super.setEstimatorParamMaps(value);
  }

  @Override
  public TrainValidationSplit setEvaluator(Evaluator value) {
    return (TrainValidationSplit) super.setEvaluator(value);
  }

  @Override
  public TrainValidationSplit setSeed(long value) {
    return (TrainValidationSplit) super.setSeed(value);
  }

  @Override
  public TrainValidationSplit setParallelism(int value) {
    return (TrainValidationSplit) super.setParallelism(value);
  }

  @Override
  public TrainValidationSplit setCollectSubModels(boolean value) {
    return (TrainValidationSplit) super.setCollectSubModels(value);
  }

  @Override
  public TrainValidationSplit setTrainRatio(double value) {
    return (TrainValidationSplit) super.setTrainRatio(value);
  }
}
