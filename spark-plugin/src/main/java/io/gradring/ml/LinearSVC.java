package io.gradring.ml;

import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.linear.HingeTask;
import io.gradring.ml.linear.Penalty;
import io.gradring.ml.model.MllibModels;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's linear support vector machine, trained in one barrier stage. */
public final class LinearSVC extends org.apache.spark.ml.classification.LinearSVC
    implements Trainable<LinearSVCModel> {
  private static final long serialVersionUID = 1;

  public LinearSVC() {
    this(Identifiable.randomUID("linearsvc"));
  }

  public LinearSVC(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static LinearSVC load(String path) {
    return new DefaultParamsReader<LinearSVC>().load(path);
  }

  @Override
  public LinearSVC copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public LinearSVCModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<LinearSVCModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<LinearSVCModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** Internal, as its types are: it may change in any release. */
  @Override
  public PreparedFit<LinearSVCModel> prepare(Fit fit) {
    Penalty penalty = new Penalty(getRegParam(), 0, getStandardization(), getFitIntercept());
    return fit.of(
        new HingeTask(penalty, getLabelCol(), fit.knownClasses()),
        new Labels(2, "it separates two classes. For more, use OneVsRest"),
        0,
        (data, result) -> MllibModels.svc(this, data, result));
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  public LinearSVC setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** 0, the default, is one for each GPU where Spark has GPUs, else one for each task slot. */
  public LinearSVC setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  public LinearSVC setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  /** The steps between checkpoints. 0, the default, is 10 iterations or an epoch. */
  public LinearSVC setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LinearSVC setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearSVC setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearSVC setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearSVC setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearSVC setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearSVC setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearSVC setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearSVC setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearSVC setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearSVC setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LinearSVC setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }
}
