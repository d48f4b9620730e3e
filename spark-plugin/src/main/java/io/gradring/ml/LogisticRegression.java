package io.gradring.ml;

import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.linear.LogisticTask;
import io.gradring.ml.linear.Penalty;
import io.gradring.ml.model.MllibModels;
import io.gradring.ml.param.Bounds;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import io.gradring.ml.solution.LinearModel;
import java.util.Locale;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** MLlib's logistic regression, trained in one barrier stage. */
public final class LogisticRegression extends org.apache.spark.ml.classification.LogisticRegression
    implements Trainable<LogisticRegressionModel> {
  private static final long serialVersionUID = 1;
  private static final int MOST_CLASSES = 100_000;

  private @Nullable LinearModel initial;

  public LogisticRegression() {
    this(Identifiable.randomUID("logreg"));
  }

  public LogisticRegression(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static LogisticRegression load(String path) {
    return new DefaultParamsReader<LogisticRegression>().load(path);
  }

  @Override
  public LogisticRegression copy(ParamMap extra) {
    LogisticRegression copy = defaultCopy(extra);
    copy.initial = initial;
    return copy;
  }

  @Override
  public LogisticRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<LogisticRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<LogisticRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** Internal, as its types are: it may change in any release. */
  @Override
  public PreparedFit<LogisticRegressionModel> prepare(Fit fit) {
    String family = getFamily().toLowerCase(Locale.ROOT);
    int known = fit.knownClasses();
    int most = family.equals("binomial") ? 2 : MOST_CLASSES;
    if (known > most) {
      throw fit.refusal(
          "the column '"
              + getLabelCol()
              + "' has "
              + known
              + " classes, and the family "
              + family
              + " takes at most "
              + most);
    }
    if (initial != null) {
      fit.startsFrom(initial.coefficients(), initial.intercepts());
    }
    fit.shapedBy("classes in the metadata", known);
    Penalty penalty =
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization(), getFitIntercept());
    LogisticTask task =
        new LogisticTask(
            penalty,
            family,
            known,
            isDefined(thresholds()) ? getThresholds().length : 0,
            initial,
            bounds());
    return fit.of(
        task, labels(family, known), 0, (data, result) -> MllibModels.logistic(this, data, result));
  }

  /** MLlib's check of the schema has refused an L1 penalty, and bounds on an absent intercept. */
  private Bounds bounds() {
    return new Bounds(
        ifSet(lowerBoundsOnCoefficients()),
        ifSet(upperBoundsOnCoefficients()),
        ifSet(lowerBoundsOnIntercepts()),
        ifSet(upperBoundsOnIntercepts()));
  }

  private <V> @Nullable V ifSet(Param<V> param) {
    return isSet(param) ? getOrDefault(param) : null;
  }

  private static Labels labels(String family, int known) {
    if (family.equals("binomial") && known != 1) {
      return new Labels(
          2, "the family is binomial. For more classes, set family to multinomial or auto");
    } else if (known > 0) {
      return new Labels(
          known, "the column's metadata gives " + known + " classes. Index the labels again");
    }
    return new Labels(
        MOST_CLASSES, "a model has at most so many classes. A StringIndexer numbers them from 0");
  }

  @Override
  public LogisticRegression setInitialModel(LogisticRegressionModel model) {
    initial =
        new LinearModel(
            model.coefficientMatrix().transpose().toArray(), model.interceptVector().toArray());
    return this;
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  public LogisticRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** 0, the default, is one for each GPU where Spark has GPUs, else one for each task slot. */
  public LogisticRegression setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  public LogisticRegression setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  /** The steps between checkpoints. 0, the default, is 10 iterations or an epoch. */
  public LogisticRegression setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LogisticRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LogisticRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LogisticRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LogisticRegression setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public LogisticRegression setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public LogisticRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LogisticRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LogisticRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LogisticRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LogisticRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LogisticRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LogisticRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LogisticRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LogisticRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LogisticRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public LogisticRegression setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }

  @Override
  public LogisticRegression setThresholds(double[] value) {
    super.setThresholds(value);
    return this;
  }

  @Override
  public LogisticRegression setLowerBoundsOnCoefficients(Matrix value) {
    super.setLowerBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public LogisticRegression setUpperBoundsOnCoefficients(Matrix value) {
    super.setUpperBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public LogisticRegression setLowerBoundsOnIntercepts(Vector value) {
    super.setLowerBoundsOnIntercepts(value);
    return this;
  }

  @Override
  public LogisticRegression setUpperBoundsOnIntercepts(Vector value) {
    super.setUpperBoundsOnIntercepts(value);
    return this;
  }
}
