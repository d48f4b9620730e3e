package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class MultilayerPerceptronClassifier
    extends org.apache.spark.ml.classification.MultilayerPerceptronClassifier
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public MultilayerPerceptronClassifier() {
    this(Identifiable.randomUID("mlpc"));
  }

  public MultilayerPerceptronClassifier(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public MultilayerPerceptronClassificationModel fit(Dataset<?> data) {
    return fitWith(
        new io.gradring.ml.MultilayerPerceptronClassifier(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.MultilayerPerceptronClassifier(uid()));
  }
}
