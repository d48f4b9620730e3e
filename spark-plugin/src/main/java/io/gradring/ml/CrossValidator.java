package io.gradring.ml;

import io.gradring.ml.tuning.Folds;
import io.gradring.ml.tuning.GridSearch;
import io.gradring.ml.tuning.SearchResult;
import io.gradring.ml.tuning.TunerFiles;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import scala.Option;

/**
 * MLlib's cross-validation. For Gradring's linear models and MLlib's evaluators, one run packs the
 * rows once, and fits and scores every setting. Anything else is tuned as MLlib does it. What this
 * and its model save loads in plain Spark.
 */
public final class CrossValidator extends org.apache.spark.ml.tuning.CrossValidator {
  private static final long serialVersionUID = 1;

  public CrossValidator() {
    this(Identifiable.randomUID("cv"));
  }

  public CrossValidator(String uid) {
    super(uid);
    // The default comes from the name of the class.
    setDefault(seed(), (long) org.apache.spark.ml.tuning.CrossValidator.class.getName().hashCode());
  }

  public static MLReader<org.apache.spark.ml.tuning.CrossValidator> read() {
    return AdoptingReader.of(
        TunerFiles.reader(org.apache.spark.ml.tuning.CrossValidator.read()),
        saved -> saved.copyValues(new CrossValidator(saved.uid()), ParamMap.empty()));
  }

  public static CrossValidator load(String path) {
    return (CrossValidator) read().load(path);
  }

  @Override
  public MLWriter write() {
    return TunerFiles.writer(Portable.ofTuner(asMllib()), asMllib());
  }

  @Override
  public CrossValidator copy(ParamMap extra) {
    return (CrossValidator) super.copy(extra);
  }

  /** The model's estimator and grid are {@link Portable}. Its {@code parent} has the real ones. */
  @Override
  public CrossValidatorModel fit(Dataset<?> dataset) {
    transformSchema(dataset.schema());
    Folds folds =
        getFoldCol().isEmpty()
            ? Folds.drawn(dataset, getNumFolds(), getSeed())
            : Folds.ofColumn(dataset, getFoldCol(), getNumFolds(), getNumFolds());
    CrossValidatorModel model =
        GridSearch.attempt(this, folds, getCollectSubModels(), dataset)
            .map(this::toModel)
            .orElseGet(() -> super.fit(dataset));
    return Portable.ofTuner(asMllib()).copyValues(model, ParamMap.empty());
  }

  private CrossValidatorModel toModel(SearchResult tuned) {
    var model = new CrossValidatorModel(uid(), tuned.bestModel(), tuned.meanMetrics());
    if (getCollectSubModels()) {
      model.setSubModels(Option.apply(tuned.subModels()));
    }
    return model.setParent(this);
  }

  private org.apache.spark.ml.tuning.CrossValidator asMllib() {
    return copyValues(new org.apache.spark.ml.tuning.CrossValidator(uid()), ParamMap.empty());
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public CrossValidator setEstimator(Estimator<?> value) {
    return (CrossValidator) super.setEstimator(value);
  }

  @Override
  public CrossValidator setEstimatorParamMaps(ParamMap[] value) {
    return (CrossValidator) super.setEstimatorParamMaps(value);
  }

  @Override
  public CrossValidator setEvaluator(Evaluator value) {
    return (CrossValidator) super.setEvaluator(value);
  }

  @Override
  public CrossValidator setSeed(long value) {
    return (CrossValidator) super.setSeed(value);
  }

  @Override
  public CrossValidator setParallelism(int value) {
    return (CrossValidator) super.setParallelism(value);
  }

  @Override
  public CrossValidator setCollectSubModels(boolean value) {
    return (CrossValidator) super.setCollectSubModels(value);
  }

  @Override
  public CrossValidator setNumFolds(int value) {
    return (CrossValidator) super.setNumFolds(value);
  }

  @Override
  public CrossValidator setFoldCol(String value) {
    return (CrossValidator) super.setFoldCol(value);
  }
}
