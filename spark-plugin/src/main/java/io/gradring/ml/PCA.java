package io.gradring.ml;

import io.gradring.ml.family.pca.MllibPcaModel;
import io.gradring.ml.family.pca.PcaTask;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's principal component analysis, fitted in one barrier stage. */
public final class PCA extends org.apache.spark.ml.feature.PCA
    implements SharedParams, Trainable<PCAModel> {
  private static final long serialVersionUID = 1;

  public PCA() {
    this(Identifiable.randomUID("pca"));
  }

  public PCA(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static PCA load(String path) {
    return new DefaultParamsReader<PCA>().load(path);
  }

  @Override
  public PCA copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public PCAModel fit(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<PCAModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<PCAModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<?, PCAModel> plan(Fit fit) {
    return FitPlan.of(
        new PcaTask(getK(), getInputCol()),
        (data, result) -> MllibPcaModel.of(this, result.model()));
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public PCA setPrecision(String value) {
    return (PCA) SharedParams.super.setPrecision(value);
  }

  @Override
  public PCA setNumWorkers(int value) {
    return (PCA) Trainable.super.setNumWorkers(value);
  }

  @Override
  public PCA setCheckpointDir(String value) {
    return (PCA) Trainable.super.setCheckpointDir(value);
  }

  @Override
  public PCA setCheckpointInterval(int value) {
    return (PCA) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public PCA setInputCol(String value) {
    return (PCA) super.setInputCol(value);
  }

  @Override
  public PCA setOutputCol(String value) {
    return (PCA) super.setOutputCol(value);
  }

  @Override
  public PCA setK(int value) {
    return (PCA) super.setK(value);
  }
}
