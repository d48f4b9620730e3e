package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class GBTRegressor extends org.apache.spark.ml.regression.GBTRegressor
    implements StandIn {
  private static final long serialVersionUID = 1;

  public GBTRegressor() {
    this(Identifiable.randomUID("gbtr"));
  }

  public GBTRegressor(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public GBTRegressionModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.GBTRegressor(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.regression.GBTRegressor(uid()));
  }
}
