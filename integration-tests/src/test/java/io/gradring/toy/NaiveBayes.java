package io.gradring.toy;

import io.gradring.ml.param.RunParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.score.Predictor;
import org.apache.spark.ml.classification.NaiveBayesModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's multinomial naive Bayes, as a family that Gradring knows nothing of. */
public final class NaiveBayes extends org.apache.spark.ml.classification.NaiveBayes
    implements Scorable<CountTask.Logs, NaiveBayesModel> {
  private static final long serialVersionUID = 1;

  public NaiveBayes() {
    this(Identifiable.randomUID("nb"));
  }

  public NaiveBayes(String uid) {
    super(uid);
    RunParams.setDefaults(this);
  }

  @Override
  public NaiveBayesModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  @Override
  public FitPlan<CountTask.Logs, NaiveBayesModel> plan(Fit fit) {
    return FitPlan.of(new CountTask(getSmoothing()), (data, result) -> toModel(result.model()));
  }

  @Override
  public Predictor<CountTask.Logs> predictor() {
    return new CountTask.MostLikely();
  }

  private NaiveBayesModel toModel(CountTask.Logs logs) {
    int classes = logs.priors().length;
    var theta = new DenseMatrix(classes, logs.features().length / classes, logs.features(), true);
    var model =
        new NaiveBayesModel(uid(), Vectors.dense(logs.priors()), theta, Matrices.zeros(0, 0));
    return copyValues(model, ParamMap.empty());
  }
}
