package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class DecisionTreeClassifier
    extends org.apache.spark.ml.classification.DecisionTreeClassifier implements StandIn {
  private static final long serialVersionUID = 1;

  public DecisionTreeClassifier() {
    this(Identifiable.randomUID("dtc"));
  }

  public DecisionTreeClassifier(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public DecisionTreeClassificationModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.DecisionTreeClassifier(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.DecisionTreeClassifier(uid()));
  }
}
