package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class RandomForestRegressor
    extends org.apache.spark.ml.regression.RandomForestRegressor implements StandIn {
  private static final long serialVersionUID = 1;

  public RandomForestRegressor() {
    this(Identifiable.randomUID("rfr"));
  }

  public RandomForestRegressor(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public RandomForestRegressionModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.RandomForestRegressor(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.regression.RandomForestRegressor(uid()));
  }
}
