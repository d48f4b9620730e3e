package io.gradring.ml.standin;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class LinearRegression extends org.apache.spark.ml.regression.LinearRegression
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public LinearRegression() {}

  public LinearRegression(String uid) {
    super(uid);
  }

  @Override
  public LinearRegressionModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.LinearRegression(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.regression.LinearRegression(uid()));
  }
}
