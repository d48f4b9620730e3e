package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class GBTClassifier extends org.apache.spark.ml.classification.GBTClassifier
    implements StandIn {
  private static final long serialVersionUID = 1;

  public GBTClassifier() {
    this(Identifiable.randomUID("gbtc"));
  }

  public GBTClassifier(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public GBTClassificationModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.GBTClassifier(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.classification.GBTClassifier(uid()));
  }
}
