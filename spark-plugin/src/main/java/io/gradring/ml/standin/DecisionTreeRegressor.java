package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class DecisionTreeRegressor
    extends org.apache.spark.ml.regression.DecisionTreeRegressor implements StandIn {
  private static final long serialVersionUID = 1;

  public DecisionTreeRegressor() {
    this(Identifiable.randomUID("dtr"));
  }

  public DecisionTreeRegressor(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public DecisionTreeRegressionModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.DecisionTreeRegressor(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.regression.DecisionTreeRegressor(uid()));
  }
}
