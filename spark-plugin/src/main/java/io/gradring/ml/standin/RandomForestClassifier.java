package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class RandomForestClassifier
    extends org.apache.spark.ml.classification.RandomForestClassifier implements StandIn {
  private static final long serialVersionUID = 1;

  public RandomForestClassifier() {
    this(Identifiable.randomUID("rfc"));
  }

  public RandomForestClassifier(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public RandomForestClassificationModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.RandomForestClassifier(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.RandomForestClassifier(uid()));
  }
}
