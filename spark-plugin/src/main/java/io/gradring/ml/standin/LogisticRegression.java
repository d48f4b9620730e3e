package io.gradring.ml.standin;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class LogisticRegression extends org.apache.spark.ml.classification.LogisticRegression
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public LogisticRegression() {}

  public LogisticRegression(String uid) {
    super(uid);
  }

  @Override
  public LogisticRegressionModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.LogisticRegression(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.LogisticRegression(uid()));
  }
}
