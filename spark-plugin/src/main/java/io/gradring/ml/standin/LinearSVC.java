package io.gradring.ml.standin;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class LinearSVC extends org.apache.spark.ml.classification.LinearSVC
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public LinearSVC() {}

  public LinearSVC(String uid) {
    super(uid);
  }

  @Override
  public LinearSVCModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.LinearSVC(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.LinearSVC(uid()));
  }
}
