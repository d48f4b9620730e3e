package io.gradring.ml.standin;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class PCA extends org.apache.spark.ml.feature.PCA implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;

  public PCA() {
    this(Identifiable.randomUID("pca"));
  }

  public PCA(String uid) {
    super(uid);
  }

  @Override
  public PCAModel fit(Dataset<?> data) {
    return fitWith(new io.gradring.ml.PCA(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.feature.PCA(uid()));
  }
}
