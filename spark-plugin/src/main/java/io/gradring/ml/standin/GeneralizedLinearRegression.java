package io.gradring.ml.standin;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class GeneralizedLinearRegression
    extends org.apache.spark.ml.regression.GeneralizedLinearRegression
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public GeneralizedLinearRegression() {}

  public GeneralizedLinearRegression(String uid) {
    super(uid);
  }

  @Override
  public GeneralizedLinearRegressionModel fit(Dataset<?> data) {
    return fitWith(
        new io.gradring.ml.GeneralizedLinearRegression(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.regression.GeneralizedLinearRegression(uid()));
  }
}
